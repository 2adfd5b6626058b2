//! The webhook's routes, TLS and registration.
