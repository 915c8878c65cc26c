"""The pool of phones, the lease on each, and the driver that talks to them."""
