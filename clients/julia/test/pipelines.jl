@testset "pipelines" begin
    p, a = pipeline(gpu), rand(4, 3)
    gram = p.gemm(a, a; trans_a=:transpose)
    largest = p.take(p.eigh(gram).values, 3)
    value, matrix = run(p, largest, gram)
    @test value ≈ opnorm(a)^2 && matrix ≈ a'a
    @test fetch(run(p, gram; keep=true)) ≈ a'a
    @test_throws ArgumentError pipeline(gpu).inv(gram)
    @test_throws ArgumentError gpu.inv(gram)

    p = pipeline(gpu)
    @test failure(() -> run(p, p.inv(a).result)).step == "inv_1"
end

@testset "loops" begin
    p = pipeline(gpu)
    outer = repeat(p, 9; total=0.0) do row
        inner = repeat(p, 2; total=row.total) do column
            args = (t=column.total, i=row.index, j=column.index)
            (; total=p.elementwise("t + 10 * i + j"; args))
        end
        (; inner.total, until=p.elementwise("i == 3"; args=(; i=row.index)), rows=row.index)
    end
    @test run(p, outer.total, outer.rows, outer.iterations) ==
        (sum(10i + j for i in 1:3, j in 1:2), 1:3, 3)
end
