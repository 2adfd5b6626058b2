use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::*;

async fn try_once(url: &str) -> Result<(), String> {
    probe(&url.parse().unwrap(), Duration::from_secs(60)).await
}

fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Answers one request, and returns its head.
fn answer(mut stream: impl Read + Write, status: u16) -> Vec<String> {
    let head = BufReader::new(&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    write!(stream, "HTTP/1.1 {status} X\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n").unwrap();
    stream.flush().unwrap();
    head
}

#[tokio::test]
async fn tcp_passes_only_while_something_listens() {
    let (listener, port) = listen();
    assert_eq!(try_once(&format!("tcp://localhost:{port}")).await, Ok(()));
    drop(listener);
    for scheme in ["tcp", "http", "https"] {
        let failure = try_once(&format!("{scheme}://127.0.0.1:{port}")).await.unwrap_err();
        assert!(failure.starts_with("Connection refused"), "{scheme}: {failure}");
    }
}

#[tokio::test]
async fn http_passes_from_200_to_399_and_sends_only_its_name() {
    for (status, passes) in [(200, true), (302, true), (399, true), (400, false), (503, false)] {
        let (listener, port) = listen();
        let server = thread::spawn(move || answer(listener.accept().unwrap().0, status));
        let outcome = try_once(&format!("http://127.0.0.1:{port}/up?a=1#part")).await;
        assert_eq!(outcome, if passes { Ok(()) } else { Err(format!("HTTP status {status}")) });
        let (agent, host) =
            (concat!("user-agent: depgate/", env!("CARGO_PKG_VERSION")), format!("host: 127.0.0.1:{port}"));
        assert_eq!(server.join().unwrap(), ["GET /up?a=1 HTTP/1.1", agent, "connection: close", &host]);
    }
}

#[tokio::test]
async fn https_takes_a_self_signed_certificate_for_another_name() {
    let pair = rcgen::generate_simple_self_signed(["other.example".to_owned()]).unwrap();
    let key = pair.signing_key.serialize_der().try_into().unwrap();
    let builder = ServerConfig::builder_with_provider(any_certificate::config().unwrap().crypto_provider().clone());
    let config = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![pair.cert.der().clone()], key);
    let tls = ServerConnection::new(Arc::new(config.unwrap())).unwrap();
    let (listener, port) = listen();
    thread::spawn(move || answer(StreamOwned::new(tls, listener.accept().unwrap().0), 204));
    assert_eq!(try_once(&format!("https://127.0.0.1:{port}/")).await, Ok(()));
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let (_listener, port) = listen();
    let url = format!("http://127.0.0.1:{port}").parse().unwrap();
    assert_eq!(probe(&url, Duration::from_millis(50)).await, Err("no answer in 50ms".to_owned()));
}

#[tokio::test]
async fn dns_passes_for_a_name_that_resolves() {
    assert_eq!(try_once("dns://localhost").await, Ok(()));
    // A label this long fits in no query, so no name server is asked.
    let failure = try_once(&format!("dns://{}", "x".repeat(64))).await.unwrap_err();
    assert!(failure.starts_with("failed to lookup address"), "{failure}");
}

#[tokio::test]
async fn behind_a_proxy_a_connection_that_is_closed_at_once_does_not_count() {
    for (has_proxy, greeting, passes) in [(true, "", false), (true, "hello", true), (false, "", true)] {
        let (listener, port) = listen();
        thread::spawn(move || listener.accept().unwrap().0.write_all(greeting.as_bytes()));
        let stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        assert_eq!(mesh::confirm(stream, has_proxy).await.is_ok(), passes, "{has_proxy} {greeting:?}");
    }
    let (_silent, port) = listen();
    assert!(mesh::confirm(TcpStream::connect(("127.0.0.1", port)).await.unwrap(), true).await.is_ok());
    for (socket, expected) in
        [("0: 00000000:3A99 00000000:0000 0A", true), ("0: 0100007F:3A99 0100007F:0050 01", false)]
    {
        assert_eq!(mesh::lists_a_proxy(socket), expected);
    }
}
