from tests.support import files
from weedbench.utils.hashing import create_rng, hash_file, hash_values


def test_hash_file_matches_sha256_test_vector(tmp_path):
    expected = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"  # FIPS 180-2
    assert hash_file(files.write_text(tmp_path / "file", "abc")) == expected


def test_directory_hash_ignores_only_hidden_files(tmp_path):
    original = hash_file(tmp_path)
    files.write_text(tmp_path / ".hidden", "")
    assert hash_file(tmp_path) == original
    files.write_text(tmp_path / "visible", "")
    assert hash_file(tmp_path) != original


def test_hash_values_ignores_key_order():
    assert hash_values({"a": 1, "b": 2}) == hash_values({"b": 2, "a": 1})


def test_rng_depends_only_on_its_keys():
    assert create_rng("blur", 1).random() == create_rng("blur", 1).random() != create_rng("blur", 2).random()
