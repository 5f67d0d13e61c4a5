import millpond


def test_finds_its_headers_and_library():
    assert (millpond.include_dir() / "millpond" / "millpond.hpp").is_file()
    assert millpond.library_path().name.startswith("libmillpond.so")
