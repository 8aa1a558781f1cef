from kmeans_spark.filesystem import Location

STAMPED = "export 2024-01-31T12:30:00.csv"


def names(places):
    return [place.name for place in places]


def test_a_name_with_a_colon_is_a_name_like_any_other(spark, tmp_path):
    root = Location(spark, str(tmp_path))
    for name in (STAMPED, "a:b.csv", "at=12:30/c:d.csv", "plain.txt"):
        (root / name).write_bytes(name.encode())
        assert (tmp_path / name).read_text() == name
    assert names(root.children()) == ["a:b.csv", "at=12:30", STAMPED, "plain.txt"]
    assert names((root / "*.csv").glob()) == ["a:b.csv", STAMPED]
    (nested,) = (root / "at=*/*.csv").glob()
    assert (nested.parent.name, nested.read_bytes()) == ("at=12:30", b"at=12:30/c:d.csv")
    assert (root / STAMPED).head(6) == b"export"
    (root / "plain.txt").rename(root / "e:f")
    (root / "e:f").delete()
    assert not (root / "e:f").exists()
    for name in (STAMPED, "a:b.csv"):
        assert str(Location(spark, name)) == str(Location(spark, ".") / name)


def test_a_glob_matches_what_hadoop_matches(spark, tmp_path):
    for name in ("a/1.csv", "a/2.txt", "b/1.csv", "b/c/3.csv", "d [1].csv", "50%.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    for pattern in ("*", "*/1.csv", "{a,b/c}/*.csv", "[ab]/?.*", r"d \[1\].csv", "a", "z/*", "*/z"):
        place = Location(spark, f"{tmp_path}/{pattern}")
        theirs = [each.getPath().toString() for each in place._fs.globStatus(place._path) or ()]
        assert list(map(str, place.glob())) == sorted(theirs), pattern
