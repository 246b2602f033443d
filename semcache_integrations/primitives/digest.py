"""The one hash behind keys, namespaces and tags."""

from hashlib import blake2b


def digest(*parts: str) -> str:
    """Return 32 hex digits, the same in every process. Stored data depends on this function."""
    # Lengths keep ("ab", "c") apart from ("a", "bc").
    framed = "".join([f"{len(part)}:{part}" for part in parts])
    return blake2b(framed.encode("utf-8", "surrogatepass"), digest_size=16).hexdigest()
