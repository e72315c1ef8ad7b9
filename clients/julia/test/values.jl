echoed(x) = gpu.cast(x, eltype(x))

@testset "each dtype travels unchanged" begin
    for T in (Bool, Int8, Int64, UInt64, Float16, Float32, Float64)
        x = T[typemin(T), 0, typemax(T)]
        @test same(echoed(x), x)
    end
    for x in Any[ComplexF32[1 + 2im, NaN], rand(2, 3, 4), zeros(0, 3), typemax(Int64), 1.5 + 2im]
        @test same(echoed(x), x)
        @test same(fetch(upload(gpu, x)), x)
    end
    @test echoed([1.0 2; 3 4]') == [1 3; 2 4]
    @test echoed(1:3) == [1, 2, 3]
    @test same(gpu.reshape([1.0, 2, 3, 4, 5, 6], (2, 3)), [1.0 3 5; 2 4 6])
    @test_throws ArgumentError gpu.sum([big"1.5"])
end

@testset "big integers" begin
    a = big(3)^5000
    @test same(gpu.bigint_mul(a, -a), -a^2)
    @test same(gpu.bigint_add([a, 0, -1], 1), [a + 1, 1, 0])
    @test gpu.bigint_add(typemax(Int128), 1) == big(2)^127
    @test gpu.bigint_radix([-a, 0], 10) == [-a, 0]
    @test fetch(gpu.bigint_radix(-a, 10; keep=true)) == -a
    @test same(fetch(upload(gpu, [a])), [a])
end

@testset "sparse matrices" begin
    a = sparse([1, 1, 3], [1, 4, 2], [1.0, 2, 3], 3, 4)
    @test same(gpu.sparse_matmul(a, a'), a * a')
    @test same(fetch(upload(gpu, a)), a)
    @test same(gpu.sparse_from_coo([1, 1, 3], [1, 4, 2], [1.0, 2, 3], (3, 4)), a)
    poisson, b = spdiagm(-1 => fill(-1, 49), 0 => fill(2, 50), 1 => fill(-1, 49)), rand(50)
    @test poisson * gpu.cg(poisson, b; rtol=1e-12).result ≈ b
    @test_throws ArgumentError upload(gpu, sparse([1], [1], [2^53 + 1]))
end

@testset "handles" begin
    x = rand(2, 3)
    stored = upload(gpu, x; alias="design")
    @test (size(stored), eltype(stored)) == ((2, 3), Float64)
    @test handle(gpu, "@design").ref == handle(gpu, stored.ref).ref == stored.ref
    count = length(listed("arrays?limit=1000"))
    product = gpu.gemm("@design", x'; keep=true)
    @test length(listed("arrays?limit=1000")) == count + 1
    @test fetch(product) ≈ x * x'
    kept = gpu.full((200, 100); value=2, keep=:device)
    @test fetch(gpu.transpose(kept; keep=true)) == fill(2, 100, 200)
    delete!(stored)
    @test failure(() -> fetch(stored)).code == "not_found"
end

@testset "100 MB each way" begin
    x = rand(2500, 5000)
    @test gpu.elementwise("2 * x"; args=(; x)) == 2x
    stored = upload(gpu, x)
    @test fetch(stored) == x
    delete!(stored)
end
