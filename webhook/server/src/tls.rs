//! Keeps the listener's TLS settings current.

use std::path::PathBuf;
use std::sync::Arc;

use axum_server::tls_rustls::RustlsConfig;
use depgate_certs::{Bundle, ClientCheck, Error, WatchedFiles, server_config};
use depgate_cluster::metrics::METRICS;
use depgate_cluster::tasks::spawn_vital;
use tokio::sync::watch::Receiver;

/// Returns settings that change with `serving` and with the clients' CA file. A change applies to new connections.
pub fn reloading(
    mut serving: Receiver<Bundle>,
    client_ca: Option<PathBuf>,
    client_name: Option<String>,
) -> Result<RustlsConfig, Error> {
    let mut file = WatchedFiles::open(client_ca.iter().cloned().collect());
    let read_check = move |file: &WatchedFiles| {
        let Some((path, ca_pem)) = client_ca.clone().zip(file.texts()?.pop()) else { return Ok(None) };
        let check = ClientCheck::new(&ca_pem, client_name.clone());
        check.map(|check| Some(Arc::new(check))).map_err(|error| Error::File { path, problem: error.to_string() })
    };
    let mut clients = read_check(&file)?;
    let settings = |clients: &Option<Arc<ClientCheck>>, serving: &mut Receiver<Bundle>| {
        let bundle = serving.borrow_and_update();
        let config = server_config(&bundle, clients.clone())?;
        METRICS.certificate_expiry.set(bundle.expires_at().unwrap_or_default());
        Ok::<_, Error>(Arc::new(config))
    };
    let tls = RustlsConfig::from_config(settings(&clients, &mut serving)?);
    let reloaded = tls.clone();
    spawn_vital("tls", async move {
        loop {
            tokio::select! {
                Ok(()) = serving.changed() => {}
                () = file.changed(), if clients.is_some() => match read_check(&file) {
                    Ok(check) => {
                        clients = check;
                        tracing::info!("client CA reloaded");
                    }
                    Err(error) => tracing::error!(%error, "client CA refused; the previous one stays"),
                },
                else => break,
            }
            match settings(&clients, &mut serving) {
                Ok(config) => reloaded.reload_from_config(config),
                Err(error) => tracing::error!(%error, "certificate refused; the previous one stays"),
            }
        }
    });
    Ok(tls)
}
