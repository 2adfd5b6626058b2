//! depgate in front of a real kube-apiserver and etcd, driven by stock clients.

mod availability;
mod bad_input;
mod cache;
mod certificates;
mod cycles;
mod deletion;
mod examples;
mod gitops;
mod helm;
mod helm_releases;
mod helm_upgrades;
mod helmfile;
mod hold;
mod image;
mod install;
mod metrics;
mod never_gated;
mod outage;
mod parking;
mod references;
mod rendering;
mod rules;
mod sidecar;
mod switches;
mod tenancy;
mod upgrades;
