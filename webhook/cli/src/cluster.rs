//! The flags that choose a cluster, as kubectl has them.

use std::path::PathBuf;

use anyhow::Context;
use kube::config::{KubeConfigOptions, Kubeconfig};

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterArgs {
    pub async fn config(&self) -> anyhow::Result<kube::Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => Ok(kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?),
            (None, Some(_)) => Ok(kube::Config::from_kubeconfig(&options).await?),
            (None, None) => kube::Config::infer().await,
        };
        config.context("no cluster to talk to; set KUBECONFIG or pass --kubeconfig")
    }
}
