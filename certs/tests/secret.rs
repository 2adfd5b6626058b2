//! The Secret against a real API server.

use depgate_certs::{Bundle, Error, SharedSecret};
use depgate_testbed::ControlPlane;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Secret;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};

async fn connect(plane: &ControlPlane) -> Client {
    let kubeconfig = Kubeconfig::read_from(plane.kubeconfig()).unwrap();
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
    config.proxy_url = None;
    config.try_into().unwrap()
}

async fn ensure(client: Client, namespace: &str, name: &str, hosts: &[String]) -> Result<Bundle, Error> {
    SharedSecret::new(client, namespace, name, hosts.to_vec()).ensure().await
}

#[tokio::test]
async fn replicas_that_start_together_settle_on_one_certificate() {
    let plane = ControlPlane::start().unwrap();
    let client = connect(&plane).await;
    // A name for each replica, so that they race to update the Secret as well as to create it.
    let hosts: Vec<_> = (0..6).map(|replica| format!("replica-{replica}.test")).collect();
    let start_all = || try_join_all(hosts.chunks(1).map(|host| ensure(client.clone(), "default", "tls", host)));

    let first = start_all().await.unwrap();
    let second = start_all().await.unwrap();

    assert!(first.iter().all(|bundle| bundle.ca_pem == second[0].ca_pem));
    assert!(second.iter().all(|bundle| *bundle == second[0]));
    let secret = Api::<Secret>::namespaced(client.clone(), "default").get("tls").await.unwrap();
    assert_eq!(secret.type_.as_deref(), Some("kubernetes.io/tls"));
    assert_eq!(Vec::from_iter(secret.data.unwrap().into_keys()), ["ca.crt", "ca.key", "tls.crt", "tls.key"]);

    let refusal = ensure(client, "missing", "tls", &hosts).await.unwrap_err();
    assert_eq!(refusal.to_string(), "cannot write Secret missing/tls");
}
