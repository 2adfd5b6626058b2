//! Issues the webhook's serving certificate and keeps it in a Secret.
