//! Why a certificate cannot be had, trusted or served.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a serving certificate needs at least one host")]
    NoHosts,
    #[error("{0:?} is neither a DNS name nor an IP address")]
    InvalidHost(String),
    #[error("cannot issue a certificate")]
    Issue(#[from] rcgen::Error),
    #[error("cannot read Secret {secret}")]
    Read { secret: String, source: Box<kube::Error> },
    #[error("cannot write Secret {secret}")]
    Write { secret: String, source: Box<kube::Error> },
    #[error("cannot keep the caBundle and the paths of {configuration}")]
    Trust { configuration: String, source: Box<kube::Error> },
    #[error("the API server does not answer")]
    TimedOut,
    #[error("{}: {problem}", path.display())]
    File { path: PathBuf, problem: String },
    #[error("{0}")]
    Unusable(String),
}

impl Error {
    pub fn with_cause(&self) -> String {
        std::error::Error::source(self).map_or_else(|| self.to_string(), |cause| format!("{self}: {cause}"))
    }
}
