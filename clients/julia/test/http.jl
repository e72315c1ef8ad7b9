behind(fault; options...) = Teleflop.connect("$(ENV["TELEFLOP_FLAKY_URL"])/$fault"; options...)

@testset "a request is tried again, and its job runs once" begin
    # They wait at the same time.
    @sync for fault in ("429", "503", "broken", "lost")
        @async behind(fault).asum([1.0, -2]; label=fault)
    end
    for fault in ("429", "503", "broken", "lost")
        @test [job["status"] for job in listed("jobs?label=$fault")] == ["succeeded"]
    end
    @test failure(() -> behind("503"; retry_seconds=0.5)).code == "unavailable"
end

@testset "a call that outlasts its wait is followed" begin
    x = rand(200, 300)
    @test behind("slow").transpose(x) == x'
    @test behind("slow").scal([1.0, 2]; alpha=2) == [2, 4]
end

@testset "the API key" begin
    @test failure(() -> Teleflop.connect(; key="wrong")).code == "unauthorized"
    @test !occursin(ENV["TELEFLOP_KEY"], repr((gpu, upload(gpu, 1), Teleflop.connection(gpu))))
    @test_throws ArgumentError Teleflop.connect("file:///")
end
