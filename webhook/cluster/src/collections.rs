//! Lists and watches.

use std::pin::pin;

use depgate_core::kube::catalog::Kind;
use depgate_core::kube::labels::Selector;
use depgate_core::kube::object::well_known;
use futures::{AsyncBufReadExt, AsyncReadExt, Stream, TryStreamExt};
use http::header::ACCEPT;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use url::form_urlencoded::Serializer;

use crate::api::{Api, Collection, Depth, Error, WATCH_SECONDS, build, kind_path};

/// A list's pages are sized to come near this, by the objects seen so far.
const PAGE_BYTES: usize = 1024 * 1024;
const MAX_PAGE: usize = 1000;

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Position,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// Where a list stands after one page.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Position {
    pub resource_version: String,
    #[serde(default)]
    r#continue: String,
    /// The API server gives it only for a list without selectors.
    pub remaining_item_count: Option<usize>,
}

impl Position {
    pub fn is_last(&self) -> bool {
        self.r#continue.is_empty()
    }
}

pub struct Listing<'a> {
    api: &'a Api,
    objects: Collection<'a>,
    /// Empty for any.
    name: &'a str,
    pub limit: usize,
    next: String,
    /// All pages go into one buffer, since kube's own way holds three copies of each.
    text: String,
}

impl<'a> Listing<'a> {
    pub fn new(api: &'a Api, objects: Collection<'a>, name: &'a str) -> Self {
        // A CRD can be a megabyte.
        let is_bulky = objects.kind.id == well_known::CRD && objects.depth == Depth::Whole;
        Self { api, objects, name, limit: if is_bulky { 20 } else { 100 }, next: String::new(), text: String::new() }
    }

    /// Gives `visit` the JSON text of each object of the next page.
    pub async fn page(&mut self, visit: impl FnMut(&str)) -> Result<Position, Error> {
        let Self { api, objects, name, limit, next, text } = self;
        let path = path(*objects, name, &[("limit", &limit.to_string()), ("continue", next)]);
        let request = build(http::Request::get(path).header(ACCEPT, objects.depth.accept(true)), Vec::new())?;
        text.clear();
        api.in_time(async {
            let mut body = pin!(api.client().request_stream(request).await?);
            body.read_to_string(text).await.map_err(kube::Error::ReadEvents)
        })
        .await?;
        *limit = (*limit * PAGE_BYTES / text.len().max(1)).clamp(1, 2 * *limit).min(MAX_PAGE);
        let page: Page<'_> = serde_json::from_str(text).map_err(|_| Error::Unreadable)?;
        page.items.iter().flatten().map(|item| item.get()).for_each(visit);
        next.clone_from(&page.metadata.r#continue);
        Ok(page.metadata)
    }
}

impl Api {
    /// Gives `visit` the JSON text of each object, a page at a time.
    pub async fn list(&self, objects: Collection<'_>, mut visit: impl FnMut(&str)) -> Result<(), Error> {
        let mut listing = Listing::new(self, objects, "");
        while !listing.page(&mut visit).await?.is_last() {}
        Ok(())
    }

    /// The objects that `keep` wants, with the `apiVersion` and `kind` that the items of a list lack.
    pub async fn objects(&self, all: Collection<'_>, keep: impl Fn(&Value) -> bool) -> Result<Vec<Value>, Error> {
        let mut kept = Vec::new();
        let visit = |json: &str| {
            let mut object: Value = serde_json::from_str(json).unwrap_or_default();
            (object["apiVersion"], object["kind"]) = (all.kind.api_version().into(), all.kind.id.kind.as_str().into());
            kept.extend(Some(object).filter(&keep));
        };
        self.list(all, visit).await.map(|()| kept)
    }

    /// How many objects a kind has, by a page of one. None if the API server says only that there are more.
    pub(crate) async fn count(&self, kind: &Kind) -> Result<Option<usize>, Error> {
        let objects = Collection { kind, namespace: "", selector: &Selector::default(), depth: Depth::Metadata };
        let (mut listing, mut count) = (Listing { limit: 1, ..Listing::new(self, objects, "") }, 0);
        let position = listing.page(|_| count += 1).await?;
        Ok(position.remaining_item_count.or(position.is_last().then_some(0)).map(|more| count + more))
    }

    /// One line of JSON for each event from `version` on. An empty `name` is any.
    pub(crate) async fn watch(
        &self,
        objects: Collection<'_>,
        name: &str,
        version: &str,
    ) -> Result<impl Stream<Item = Result<String, Error>> + use<>, Error> {
        let seconds = WATCH_SECONDS.to_string();
        let options = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", &seconds),
        ];
        let request = http::Request::get(path(objects, name, &options)).header(ACCEPT, objects.depth.accept(false));
        let client = self.client();
        let body = self.in_time(client.request_stream(build(request, Vec::new())?)).await?;
        Ok(body.lines().map_err(|cause| Error::Unreachable(cause.into())))
    }
}

fn path(objects: Collection<'_>, name: &str, options: &[(&str, &str)]) -> String {
    let labels = objects.selector.to_string();
    // The name of a Role may have any of these.
    let escaped = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
    let fields = if name.is_empty() { String::new() } else { format!("metadata.name={escaped}") };
    let options = options.iter().copied().chain([("labelSelector", &*labels), ("fieldSelector", &*fields)]);
    let query = Serializer::new(String::new()).extend_pairs(options.filter(|(_, value)| !value.is_empty())).finish();
    format!("{}?{query}", kind_path(objects.kind, objects.namespace))
}
