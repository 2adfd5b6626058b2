//! Certificates that someone else issues, read from files.

use std::path::PathBuf;
use std::time::Duration;

use time::OffsetDateTime;
use x509_parser::parse_x509_certificate;

use crate::trust::certificates;
use crate::{Bundle, Error, server_config};

/// Reading a file again sees an editor's rename and the kubelet's symlink swap alike.
const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub struct CertificateFiles {
    /// The serving certificate, followed by any intermediates.
    pub cert: PathBuf,
    pub key: PathBuf,
    /// Its CA, if depgate is to write the caBundle.
    pub ca: Option<PathBuf>,
}

impl CertificateFiles {
    pub(crate) fn watch(&self) -> WatchedFiles {
        WatchedFiles::open([&self.cert, &self.key].into_iter().chain(&self.ca).cloned().collect())
    }

    /// What `watched` last saw, if it is fit to serve.
    pub(crate) fn bundle(&self, watched: &WatchedFiles) -> Result<Bundle, Error> {
        let mut texts = watched.texts()?.into_iter();
        let [cert_pem, key_pem, ca_pem] = std::array::from_fn(|_| texts.next().unwrap_or_default());
        let bundle = Bundle { ca_pem, cert_pem, key_pem };
        let refuse = |problem: String| Error::File { path: self.cert.clone(), problem };
        server_config(&bundle, None).map_err(|error| refuse(error.to_string()))?;
        if bundle.expires_at().is_some_and(|end| end < OffsetDateTime::now_utc().unix_timestamp()) {
            return Err(refuse("the certificate has expired; renew it".into()));
        }
        match &self.ca {
            Some(ca) if !leads_to_its_ca(&bundle) => Err(refuse(format!("no CA in {} has signed it", ca.display()))),
            _ => Ok(bundle),
        }
    }
}

fn leads_to_its_ca(bundle: &Bundle) -> bool {
    let is_signed_by = |cert: &[u8], ca: &[u8]| match (parse_x509_certificate(cert), parse_x509_certificate(ca)) {
        (Ok((_, cert)), Ok((_, ca))) => cert.verify_signature(Some(ca.public_key())).is_ok(),
        _ => false,
    };
    let cas = certificates(bundle.ca_pem.as_bytes());
    let chain = certificates(bundle.cert_pem.as_bytes());
    chain.iter().any(|cert| cas.iter().any(|ca| cert == ca || is_signed_by(cert, ca)))
}

/// Files that change together.
pub struct WatchedFiles {
    paths: Vec<PathBuf>,
    /// Each one's text, or why there was none.
    seen: Vec<Result<String, String>>,
}

impl WatchedFiles {
    pub fn open(paths: Vec<PathBuf>) -> Self {
        let seen = paths.iter().map(|path| std::fs::read_to_string(path).map_err(|cause| cause.to_string())).collect();
        Self { paths, seen }
    }

    /// Their texts as of the last change, in order.
    pub fn texts(&self) -> Result<Vec<String>, Error> {
        let files = self.paths.iter().zip(self.seen.clone());
        files.map(|(path, text)| text.map_err(|problem| Error::File { path: path.clone(), problem })).collect()
    }

    /// Waits for a change. It counts once it is seen twice, since the files may be written one by one.
    pub async fn changed(&mut self) {
        let mut previous = self.seen.clone();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let mut texts = Vec::new();
            for path in &self.paths {
                texts.push(tokio::fs::read_to_string(path).await.map_err(|cause| cause.to_string()));
            }
            if texts == previous && texts != self.seen {
                self.seen = texts;
                return;
            }
            previous = texts;
        }
    }
}
