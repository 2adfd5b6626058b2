//! The keys, tokens and kubeconfigs of one control plane.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use k8s_openapi::ByteString;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

/// The components keep their usual names, so that RBAC and webhooks see what they would in a cluster.
const USERS_AND_GROUPS: [(&str, &str); 4] = [
    ("admin", "system:masters"),
    ("stand-in", "system:masters"),
    ("system:kube-controller-manager", "system:authenticated"),
    ("system:kube-scheduler", "system:authenticated"),
];

pub(crate) struct Credentials {
    dir: PathBuf,
    server_url: String,
    ca_pem: String,
}

impl Credentials {
    /// Writes `ca.crt`, `api.crt`, `api.key`, `sa.key`, `sa.pub`, `tokens.csv` and a kubeconfig per user into `dir`.
    pub fn issue(dir: &Path, server_url: String) -> Result<Self> {
        let mut ca_params = CertificateParams::default();
        ca_params.distinguished_name.push(DnType::CommonName, "test bed CA");
        ca_params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = CertifiedIssuer::self_signed(ca_params, KeyPair::generate()?)?;
        let api_key = KeyPair::generate()?;
        let api_cert = CertificateParams::new(["127.0.0.1".to_owned()])?.signed_by(&api_key, &ca)?;
        let service_account_key = KeyPair::generate()?;

        let credentials = Self { dir: dir.to_owned(), server_url, ca_pem: ca.pem() };
        let mut tokens = String::new();
        for (user, group) in USERS_AND_GROUPS {
            let token = random_token()?;
            tokens += &format!("{token},{user},{user},{group}\n");
            credentials.write_kubeconfig(user, &token)?;
        }
        for (name, contents) in [
            ("ca.crt", ca.pem()),
            ("api.crt", api_cert.pem()),
            ("api.key", api_key.serialize_pem()),
            ("sa.key", service_account_key.serialize_pem()),
            ("sa.pub", service_account_key.public_key_pem()),
            ("tokens.csv", tokens),
        ] {
            fs::write(dir.join(name), contents)?;
        }
        Ok(credentials)
    }

    pub fn server_url(&self) -> &str {
        &self.server_url
    }

    pub fn kubeconfig_path(&self, name: &str) -> PathBuf {
        // KUBECONFIG is a list, separated by colons.
        self.dir.join(format!("{}.kubeconfig", name.replace([':', '/'], "-")))
    }

    pub fn write_kubeconfig(&self, name: &str, token: &str) -> Result<PathBuf> {
        let ca = ByteString(self.ca_pem.clone().into_bytes());
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "bed", "cluster": {"server": self.server_url, "certificate-authority-data": ca}}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "bed", "context": {"cluster": "bed", "user": name}}],
            "current-context": "bed",
        });
        // Owner-only, or Helm warns; and renamed into place, since a client may be reading the last one.
        let file = tempfile::NamedTempFile::new_in(&self.dir)?;
        fs::write(&file, format!("{kubeconfig:#}\n"))?;
        let path = self.kubeconfig_path(name);
        file.persist(&path)?;
        Ok(path)
    }
}

fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}
