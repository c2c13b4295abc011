"""Everything that touches Numba's internals: compilation, caching, SIMD vectors and raw calls."""
