//! The many watched objects.

use std::ops::Range;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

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

/// Ready Widgets, numbered from 0 and spread over the namespaces.
pub struct Widgets<'a> {
    site: &'a Site,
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

impl<'a> Widgets<'a> {
    /// Creates their namespaces, and none of them yet.
    pub async fn new(site: &'a Site) -> Result<Self> {
        let namespace = async |index| site.namespace(&namespace_of(index)).await;
        concurrently(CREATES_AT_ONCE, (0..NAMESPACES).map(namespace)).await?;
        let mut widgets = Self { site, padding: String::new(), stored: vec![Vec::new(); NAMESPACES], count: 0 };
        let dry_run = format!("{}?dryRun=All", objects::widgets(&namespace_of(0)));
        let unpadded = site.api.post(&dry_run, widgets.manifest(0)).await?.len();
        ensure!(unpadded <= SIZE, "a Widget has {unpadded} bytes before it is padded");
        widgets.padding = "x".repeat(SIZE - unpadded);
        Ok(widgets)
    }

    pub async fn grow_to(&mut self, count: usize) -> Result<()> {
        let create = async |index| {
            let stored = self.site.api.post(&objects::widgets(&namespace_of(index)), self.manifest(index)).await?;
            ensure!(stored.len() >= SIZE, "a Widget was stored with only {} bytes", stored.len());
            Ok((index, String::from_utf8(stored.to_vec())?))
        };
        for (index, json) in concurrently(CREATES_AT_ONCE, (self.count..count).map(create)).await? {
            self.stored[index % NAMESPACES].push((name_of(index), json));
        }
        self.count = count;
        Ok(())
    }

    /// Causes one watch event for each number, by a change of status that leaves the Widget ready.
    pub async fn touch(&self, numbers: Range<usize>) -> Result<()> {
        let patch = async |number: usize| {
            let index = number * STRIDE % self.count;
            let path = format!("{}/{}", objects::widgets(&namespace_of(index)), name_of(index));
            self.site.api.patch(&path, json!({"status": {"syncs": number + 1}})).await
        };
        concurrently(PATCHES_AT_ONCE, numbers.map(patch)).await.map(drop)
    }

    /// A dependent of three Widgets of one namespace, other ones for each number.
    pub fn dependent(&self, number: usize) -> Dependent {
        let entry = |which: usize| {
            let row = (3 * number / NAMESPACES + which) * STRIDE % (self.count / NAMESPACES);
            format!("widget/{}", name_of(row * NAMESPACES + number % NAMESPACES))
        };
        Dependent { namespace: namespace_of(number), entries: [0, 1, 2].map(entry).join(", ") }
    }

    pub async fn load_into(&self, opa: &Server) -> Result<()> {
        for (index, widgets) in self.stored.iter().enumerate() {
            opa.load("widgets", &namespace_of(index), widgets).await?;
        }
        Ok(())
    }

    fn manifest(&self, index: usize) -> Value {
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
            "kind": "Widget",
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
            "spec": {"members": (0..10).map(member).collect::<Vec<_>>(), "settings": self.padding},
            "status": {
                "conditions": [condition("Synced", "ReconcileSuccess"), condition("Ready", "Available")],
                "syncs": 0,
            },
        })
    }
}
