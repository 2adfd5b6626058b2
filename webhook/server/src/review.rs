//! The `admission.k8s.io/v1` wire format.
//!
//! kube's own types parse both objects whole and fail as a whole, which leaves no uid to answer with.

use std::collections::BTreeMap;

use depgate_core::decide::answer::{Admitted, Answer, Refusal};
use depgate_core::kube::object::{GroupKind, ObjectKey, text, well_known};
use depgate_core::kube::request::{Request, User};
use depgate_core::text::{defused, plain};
use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use smol_str::SmolStr;

const API_VERSION: &str = "admission.k8s.io/v1";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    api_version: SmolStr,
    request: Review,
}

/// One request. Its objects are read only once the rest is, so that one which cannot be still gets an answer.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    pub uid: String,
    pub kind: GroupKind,
    pub operation: SmolStr,
    #[serde(default)]
    pub sub_resource: SmolStr,
    #[serde(default)]
    pub namespace: SmolStr,
    #[serde(default)]
    user_info: User,
    object: Option<Box<RawValue>>,
    old_object: Option<Box<RawValue>>,
    options: Option<Options>,
    dry_run: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    field_manager: SmolStr,
}

impl Review {
    /// The error gives a position and not serde's words, which may quote a Secret.
    pub fn parse(body: &[u8]) -> Result<Self, String> {
        let expected = || format!("the body must be an {API_VERSION} AdmissionReview with a request");
        match serde_json::from_slice::<Envelope>(body) {
            Ok(envelope) if envelope.api_version == API_VERSION => Ok(envelope.request),
            Ok(_) => Err(expected()),
            Err(error) => {
                Err(format!("{}; it goes wrong at line {}, column {}", expected(), error.line(), error.column()))
            }
        }
    }

    /// For a delete, the request's object is the stored one.
    pub fn into_request(self) -> Result<Request, Refusal> {
        let too_deep = |_| {
            Refusal::Forbidden(
                "depgate reads objects nested up to 127 levels deep; remove depends-on from this one".into(),
            )
        };
        let read = |raw: Option<Box<RawValue>>| {
            raw.map(|it| serde_json::from_str::<Value>(it.get()).map_err(too_deep)).transpose()
        };
        let old = read(self.old_object)?;
        let object = read(self.object)?
            .or_else(|| old.clone())
            .filter(|it| it.is_object() && old.as_ref().is_none_or(Value::is_object));
        let object = object.ok_or_else(|| Refusal::Forbidden("the review has no object".into()))?;
        // A Namespace's request is in that namespace, but the object is not.
        let namespace = if self.kind == well_known::NAMESPACE { "" } else { &self.namespace };
        Ok(Request {
            key: ObjectKey::new(self.kind, namespace, text(&object["metadata"]["name"])),
            object,
            old,
            user: self.user_info,
            field_manager: self.options.unwrap_or_default().field_manager,
            dry_run: self.dry_run.unwrap_or_default(),
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    api_version: &'static str,
    kind: &'static str,
    response: Response,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Response {
    uid: String,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<ByteString>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<&'static str, String>,
}

impl Reply {
    pub fn new(uid: String, answer: Answer) -> Self {
        let response = Response { uid, ..answer.map_or_else(refusal, admission) };
        Self { api_version: API_VERSION, kind: "AdmissionReview", response }
    }
}

fn admission(Admitted { patch, warnings, bypass, .. }: Admitted) -> Response {
    Response {
        allowed: true,
        patch_type: patch.as_ref().map(|_| "JSONPatch"),
        patch: patch.map(|patch| ByteString(patch.to_string().into_bytes())),
        warnings: warnings.iter().map(|warning| plain(warning, 480)).collect(),
        audit_annotations: bypass.map(|reason| BTreeMap::from([("bypass", reason)])).unwrap_or_default(),
        ..Response::default()
    }
}

fn refusal(refusal: Refusal) -> Response {
    let (code, reason, message, details) = match refusal {
        Refusal::Forbidden(message) => (403, "Forbidden", message, Value::Null),
        Refusal::Retry(message) => (429, "TooManyRequests", message, json!({"retryAfterSeconds": 1})),
        Refusal::Denied(message) => (429, "TooManyRequests", message, Value::Null),
    };
    let status =
        json!({"status": "Failure", "code": code, "reason": reason, "message": defused(&message), "details": details});
    Response { status: Some(status), ..Response::default() }
}
