use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};

use super::*;

const HOSTS: [&str; 3] = ["depgate.system.svc", "127.0.0.1", "::1"];

#[derive(Debug, PartialEq)]
enum Outcome {
    Kept,
    Reissued,
    NewCa,
}
use Outcome::*;

fn day(number: i64) -> OffsetDateTime {
    rcgen::date_time_ymd(2030, 1, 1) + Duration::days(number)
}

fn renew_for(stored: &Chain, hosts: &[&str], now: OffsetDateTime) -> Result<Option<Chain>, Error> {
    renew(stored, &hosts.iter().map(|host| host.to_string()).collect::<Vec<_>>(), now)
}

fn issued_on_day_zero() -> Chain {
    renew_for(&Chain::default(), &HOSTS, day(0)).unwrap().unwrap()
}

/// Whether a TLS client that trusts only the chain's CA accepts its serving certificate.
fn client_accepts(chain: &Chain, host: &str, now: OffsetDateTime) -> bool {
    let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(der(&chain.ca.cert_pem)).unwrap();
    #[allow(deprecated, reason = "naming the ring provider is deprecated too, and it is the only one enabled")]
    let verifier = WebPkiServerVerifier::builder(roots.into()).build().unwrap();
    let now = UnixTime::since_unix_epoch((now - OffsetDateTime::UNIX_EPOCH).unsigned_abs());
    let name = ServerName::try_from(host).unwrap();
    verifier.verify_server_cert(&der(&chain.serving.cert_pem), &[], &name, &[], now).is_ok()
}

/// Renews, and checks that the result is trusted and needs no second renewal.
fn outcome(stored: &Chain, hosts: &[&str], now: OffsetDateTime) -> Outcome {
    let Some(renewed) = renew_for(stored, hosts, now).unwrap() else { return Kept };
    assert!(hosts.iter().all(|host| client_accepts(&renewed, host, now)));
    assert!(renew_for(&renewed, hosts, now).unwrap().is_none());
    if renewed.ca == stored.ca { Reissued } else { NewCa }
}

#[test]
fn clients_accept_a_new_certificate_for_its_hosts_and_for_a_year() {
    let chain = issued_on_day_zero();
    for (host, now, accepted) in [
        ("depgate.system.svc", day(0), true),
        ("127.0.0.1", day(0) - Duration::minutes(30), true),
        ("::1", day(364), true),
        ("::1", day(366), false),
        ("::1", day(-1), false),
        ("other.system.svc", day(0), false),
    ] {
        assert_eq!(client_accepts(&chain, host, now), accepted, "{host} at {now}");
    }
}

#[test]
fn age_decides_what_is_renewed() {
    let chain = issued_on_day_zero();
    for (age, expected) in
        [(-1, Reissued), (0, Kept), (243, Kept), (244, Reissued), (400, Reissued), (3284, Reissued), (3285, NewCa)]
    {
        assert_eq!(outcome(&chain, &HOSTS, day(age)), expected, "day {age}");
    }
}

#[test]
fn only_a_missing_host_causes_a_reissue() {
    let chain = issued_on_day_zero();
    for (host, expected) in [
        ("127.0.0.1", Kept),
        ("Depgate.System.svc.", Kept),
        ("[0:0:0:0:0:0:0:1]", Kept),
        ("127.0.0.2", Reissued),
        ("depgate.system", Reissued),
    ] {
        assert_eq!(outcome(&chain, &[host], day(1)), expected, "{host}");
    }
}

#[test]
fn a_reissue_keeps_the_earlier_names() {
    for now in [day(1), day(4000)] {
        let renewed = renew_for(&issued_on_day_zero(), &["localhost"], now).unwrap().unwrap();
        assert_eq!(outcome(&renewed, &HOSTS, now), Kept, "{now}");
    }
}

#[test]
fn damage_replaces_no_more_than_it_must() {
    type Damage = fn(&mut Chain);
    let cases: [(&str, Damage, Outcome); 8] = [
        ("truncated certificate", |chain| chain.serving.cert_pem.truncate(100), Reissued),
        ("missing key", |chain| chain.serving.key_pem.clear(), Reissued),
        ("foreign key", |chain| chain.serving.key_pem = issued_on_day_zero().serving.key_pem, Reissued),
        ("signed by another CA", |chain| chain.serving = issued_on_day_zero().serving, Reissued),
        ("garbage for a CA", |chain| chain.ca.cert_pem = "garbage".into(), NewCa),
        ("missing CA key", |chain| chain.ca.key_pem.clear(), NewCa),
        ("foreign CA key", |chain| chain.ca.key_pem = issued_on_day_zero().ca.key_pem, NewCa),
        ("a leaf for a CA", |chain| chain.ca = chain.serving.clone(), NewCa),
    ];
    for (name, damage, expected) in cases {
        let mut chain = issued_on_day_zero();
        damage(&mut chain);
        assert_eq!(outcome(&chain, &HOSTS, day(1)), expected, "{name}");
    }
}

#[test]
fn unusable_hosts_are_refused() {
    let refusal = |hosts: &[&str]| renew_for(&Chain::default(), hosts, day(0)).err().map(|error| error.to_string());
    assert_eq!(refusal(&[]).as_deref(), Some("a serving certificate needs at least one host"));
    for host in ["", "a..b", "localhost:8443", "dépgate"] {
        assert_eq!(refusal(&[host]), Some(format!("{host:?} is neither a DNS name nor an IP address")));
    }
}
