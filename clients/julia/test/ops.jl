@testset "ops" begin
    a, b = rand(3, 5), rand(5, 2)
    @test gpu.gemm(a, b; alpha=2) ≈ 2a * b
    @test gpu.gemm(a=a, b=a, trans_b=:transpose, label="a & b = ü") ≈ a * a'
    @test listed("jobs?limit=1")[1]["label"] == "a & b = ü"
    @test same(gpu.elementwise("x * c"; args=(x=Float32[1, 2], c=0.5)), Float32[0.5, 1])
    x = rand(6)
    @test gpu.fft(x) ≈ [sum(x[j + 1] * cispi(-j * k / 3) for j in 0:5) for k in 0:5]
    u, s, vh = gpu.svd(a)
    @test u * Diagonal(s) * vh ≈ a
    @test gpu.concatenate(([1.0], [2.0, 3])) == [1, 2, 3]
    @test gpu.random((2,); seed=2^62).seed == 2^62
    @test keys(gpu.random((2, 1); generator=:sobol32)) == (:result,)
    @test :gemm in propertynames(gpu)
    @test occursin("alpha", repr("text/plain", gpu.gemm))
end

@testset "indices count from 1" begin
    x, a = [30.0, 10, 20], [1.0 9 3; 8 5 6]
    @test gpu.argsort(x) == sortperm(x)
    @test gpu.take(x, sortperm(x)) == sort(x)
    @test gpu.slice(x; start=2, stop=3) == x[2:3]
    @test gpu.sum(a; axes=1, keepdims=true) == sum(a; dims=1)
    @test gpu.gather(a, ([1, 2], [2, 3])) == [9, 6]
    @test gpu.scatter(x, [1, 3], 0) == [0, 10, 0]
    @test gpu.lu([1.0 2; 3 4]).pivots == lu([1.0 2; 3 4]).ipiv
    @test occursin("1 to 3", failure(() -> gpu.take(x, [0])).detail)
end

@testset "failures and warnings" begin
    error = failure(() -> gpu.gemm(rand(2, 3), rand(2, 3)))
    @test (error.code, error.field) == ("shape_mismatch", "b")
    @test failure(() -> gpu.inv(zeros(2, 2))).code == "singular_matrix"
    @test failure(() -> gpu.inv(zeros(2, 2); keep=true)).code == "singular_matrix"
    @test occursin("alpha", failure(() -> gpu.scal([1.0]; alpah=2)).detail)
    @test failure(() -> gpu.gemmm).code == "not_found"
    @test_throws ArgumentError gpu.scal([1.0], 2)
    @test_logs (:warn, r"singular to the precision") gpu.inv([1 1; 1 1+eps()])
end
