//! Where each webhook calls.

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Route {
    Hold,
    Mutate,
    Validate,
    /// In place of those three, for a write that passes while depgate is down.
    Lenient,
    /// For what is made from a labelled template.
    Unreleased,
    /// For the write by which Flux lets go of a deleted object.
    Finalize,
    /// Only shows that depgate is up.
    Alive,
    /// For a write by which Flux or Argo CD announces a new revision.
    Sync,
    /// In place of the others, where `audit` is on.
    Audit,
}

impl Route {
    /// Each with what follows the secret in its URL.
    pub const ALL: [(Self, &str); 9] = [
        (Self::Hold, "/hold"),
        (Self::Mutate, "/mutate"),
        (Self::Validate, "/validate"),
        (Self::Lenient, "/lenient"),
        (Self::Unreleased, "/unreleased"),
        (Self::Finalize, "/finalize"),
        (Self::Alive, "/alive"),
        (Self::Sync, "/sync"),
        (Self::Audit, "/audit"),
    ];

    pub fn of(webhook: &str) -> Self {
        match webhook.split(['-', '.']).next() {
            _ if webhook.starts_with("hold-first") => Self::Hold,
            Some("park" | "observed") => Self::Mutate,
            Some("lenient") => Self::Lenient,
            Some("unreleased") => Self::Unreleased,
            Some("finalizers") => Self::Finalize,
            Some("depgate") => Self::Alive,
            Some("sync") => Self::Sync,
            Some("audit") => Self::Audit,
            _ => Self::Validate,
        }
    }

    pub fn path(self) -> &'static str {
        Self::ALL.into_iter().find(|(route, _)| *route == self).map_or("", |(_, path)| path)
    }
}
