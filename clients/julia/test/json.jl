@testset "JSON" begin
    parsed(text) = Teleflop.parse_json(Vector{UInt8}(text))
    @test parsed(""" {"a": [1, -2.5e3, true, null, [], {}], "b": 18446744073709551616} """) ==
        Dict("a" => [1, -2500.0, true, nothing, [], Dict()], "b" => big(2)^64)
    @test parsed(raw""" "é\n\/\u00e9\ud83d\ude00" """) == "é\n/é😀"
    text = "\"\\\0\t😀"
    @test parsed(Teleflop.json(text)) == text
    @test String(Teleflop.json((0.1, -Inf, NaN, 0x10, 1:2, :a))) ==
        """[0.1,"-Infinity","NaN",16,[1,2],"a"]"""
end
