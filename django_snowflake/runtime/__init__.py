"""The one generator and the one set of counters of this process, and the functions over them."""
