//! depgate in front of a real kube-apiserver and etcd, driven by stock clients.

mod bad_input;
mod cache;
mod cycles;
mod gitops;
mod helm_releases;
mod hold;
mod never_gated;
mod outage;
mod parking;
mod references;
mod rules;
mod tenancy;
