//! The many watched objects.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::client::{Client, JSON, parse};
use crate::objects;
use crate::reviews::Dependent;
use crate::servers::Server;
use crate::site::Site;
use crate::wait::concurrently;

/// Of each Widget as the API server gives it, in bytes.
pub const SIZE: usize = 4096;
const NAMESPACES: usize = 50;
const CREATES_AT_ONCE: usize = 16;
const PATCHES_AT_ONCE: usize = 4;
/// A prime, so that steps of this length visit Widgets all over the set.
const STRIDE: usize = 7919;

/// Ready objects of Widget or a kind like it, numbered from 0 and spread over the namespaces.
pub struct Widgets<'a> {
    site: &'a Site,
    kind: String,
    etcd: Client,
    /// The metadata that the API server gives a Widget.
    model: Value,
    padding: String,
    /// By namespace, the name and JSON of each as it was stored.
    stored: Vec<Vec<(String, String)>>,
    pub count: usize,
}

pub fn namespace_of(index: usize) -> String {
    format!("team-{:02}", index % NAMESPACES)
}

fn name_of(index: usize) -> String {
    format!("orders-database-{index:07}")
}

pub async fn create_namespaces(site: &Site) -> Result<()> {
    let namespace = async |index| site.namespace(&namespace_of(index)).await;
    concurrently(CREATES_AT_ONCE, (0..NAMESPACES).map(namespace)).await.map(drop)
}

impl<'a> Widgets<'a> {
    /// Creates none of them yet.
    pub async fn new(site: &'a Site, kind: &str) -> Result<Self> {
        let dry_run = format!("{}?dryRun=All", objects::custom(kind, &namespace_of(0)));
        let unpadded = site.api.post(&dry_run, manifest(kind, 0)).await?;
        Ok(Self {
            site,
            kind: kind.to_owned(),
            etcd: Client::new(site.plane.etcd_url(), site.ca_pem.as_bytes(), None)?,
            model: parse(&unpadded)?["metadata"].take(),
            padding: "x".repeat(SIZE.checked_sub(unpadded.len()).context("a Widget is too large before it is padded")?),
            stored: vec![Vec::new(); NAMESPACES],
            count: 0,
        })
    }

    /// Writes straight to etcd, as a create through the API server costs several times as much.
    pub async fn grow_to(&mut self, count: usize) -> Result<()> {
        let plural = objects::plural(&self.kind);
        let put = async |index| {
            let mut widget = self.as_created(index);
            let key = format!("/registry/example.com/{plural}/{}/{}", namespace_of(index), name_of(index));
            let [key, value] = [key, widget.to_string()].map(|text| ByteString(text.into_bytes()));
            let mut answer = parse(&self.etcd.post("/v3/kv/put", json!({"key": key, "value": value})).await?)?;
            widget["metadata"]["resourceVersion"] = answer["header"]["revision"].take();
            Ok((index, widget.to_string()))
        };
        for (index, json) in concurrently(CREATES_AT_ONCE, (self.count..count).map(put)).await? {
            self.stored[index % NAMESPACES].push((name_of(index), json));
        }
        self.count = count;
        let served = self.site.api.get(&self.path_of(count - 1), JSON).await?;
        ensure!(served.len() >= SIZE, "the API server gives a Widget of only {} bytes", served.len());
        Ok(())
    }

    /// Causes one watch event for each number, by a change of status that leaves the Widget ready.
    pub async fn touch(&self, numbers: Range<usize>) -> Result<()> {
        let patch = async |number: usize| {
            let path = self.path_of(number * STRIDE % self.count);
            self.site.api.patch(&path, json!({"status": {"syncs": number + 1}})).await
        };
        concurrently(PATCHES_AT_ONCE, numbers.map(patch)).await.map(drop)
    }

    /// A dependent of three Widgets of one namespace, other ones for each number.
    pub fn dependent(&self, number: usize) -> Dependent {
        let entry = |which: usize| {
            let row = (3 * number / NAMESPACES + which) * STRIDE % (self.count / NAMESPACES);
            self.entry(&name_of(row * NAMESPACES + number % NAMESPACES))
        };
        Dependent { namespace: namespace_of(number), entries: [0, 1, 2].map(entry).join(", ") }
    }

    /// Creates one more, outside the count, and gives a dependent of it.
    pub async fn add_marker(&self, name: &str) -> Result<Dependent> {
        let mut marker = objects::widget(name, true);
        marker["kind"] = self.kind.as_str().into();
        self.site.api.post(&objects::custom(&self.kind, &namespace_of(0)), marker).await?;
        Ok(self.after(name))
    }

    /// A dependent of that name in the first namespace.
    pub fn after(&self, name: &str) -> Dependent {
        Dependent { namespace: namespace_of(0), entries: self.entry(name) }
    }

    pub async fn load_into(&self, opa: &Server) -> Result<()> {
        for (index, widgets) in self.stored.iter().enumerate() {
            opa.load("widgets", &namespace_of(index), widgets).await?;
        }
        Ok(())
    }

    fn entry(&self, name: &str) -> String {
        format!("{}/{name}", self.kind.to_lowercase())
    }

    fn path_of(&self, index: usize) -> String {
        format!("{}/{}", objects::custom(&self.kind, &namespace_of(index)), name_of(index))
    }

    /// With what the API server adds at a create.
    fn as_created(&self, index: usize) -> Value {
        let mut widget = manifest(&self.kind, index);
        for field in ["creationTimestamp", "generation", "managedFields"] {
            widget["metadata"][field] = self.model[field].clone();
        }
        widget["metadata"]["namespace"] = namespace_of(index).into();
        widget["metadata"]["uid"] = format!("3d9a41c7-8e25-4b6f-a170-{index:012}").into();
        widget["spec"]["settings"] = self.padding.as_str().into();
        widget
    }
}

fn manifest(kind: &str, index: usize) -> Value {
    let name = name_of(index);
    let member = |number: usize| {
        json!({
            "host": format!("{name}-{number}.{}.svc.cluster.local", namespace_of(index)),
            "port": 5432,
            "zone": format!("north-{}", number % 3),
            "storage": {"class": "fast", "size": "100Gi"},
        })
    };
    let condition = |kind: &str, reason: &str| {
        json!({
            "type": kind,
            "status": "True",
            "reason": reason,
            "message": format!("{name} is as its spec describes it"),
            "lastTransitionTime": "2025-01-01T00:00:00Z",
        })
    };
    json!({
        "apiVersion": "example.com/v1",
        "kind": kind,
        "metadata": {
            "name": name,
            "labels": {
                "app.kubernetes.io/name": "database",
                "app.kubernetes.io/instance": name,
                "app.kubernetes.io/managed-by": "widget-operator",
                "app.kubernetes.io/version": format!("1.{}.0", index % 10),
            },
            "annotations": {"example.com/owner": namespace_of(index)},
        },
        "spec": {"members": (0..10).map(member).collect::<Vec<_>>(), "settings": ""},
        "status": {
            "conditions": [condition("Synced", "ReconcileSuccess"), condition("Ready", "Available")],
            "syncs": 0,
        },
    })
}
