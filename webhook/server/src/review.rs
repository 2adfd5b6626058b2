//! The `admission.k8s.io/v1` wire format.
//!
//! kube's own types parse both objects at once and fail as a whole, which leaves no uid to answer with.

use depgate_cluster::admission::{Admitted, Answer, Refusal};
use depgate_core::object::{GroupKind, ObjectKey, text, well_known};
use depgate_core::request::{Request, User};
use depgate_core::text::{defused, plain};
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

const API_VERSION: &str = "admission.k8s.io/v1";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: String,
    #[serde(borrow)]
    request: Review<'a>,
}

/// A request, with its objects still unread.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review<'a> {
    pub uid: String,
    pub kind: GroupKind,
    pub operation: String,
    #[serde(default)]
    pub sub_resource: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    user_info: User,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
    #[serde(default)]
    options: Value,
    dry_run: Option<bool>,
}

impl<'a> Review<'a> {
    /// The error gives a position and not serde's words, which may quote a Secret.
    pub fn parse(body: &'a [u8]) -> Result<Self, String> {
        let expected = format!("the body must be an {API_VERSION} AdmissionReview with a request");
        match serde_json::from_slice::<Envelope<'_>>(body) {
            Ok(envelope) if envelope.api_version == API_VERSION => Ok(envelope.request),
            Ok(_) => Err(expected),
            Err(error) => Err(format!("{expected}; it goes wrong at line {}, column {}", error.line(), error.column())),
        }
    }

    /// Reads the objects. For a delete, the request's object is the stored one.
    pub fn request(&self) -> Result<Request, Refusal> {
        let read = |json: &RawValue| match serde_json::from_str(json.get()) {
            Ok(object @ Value::Object(_)) => Ok(object),
            _ => Err(Refusal::Forbidden(
                "depgate reads objects nested up to 127 levels deep; remove depends-on from this one".into(),
            )),
        };
        let object = read(
            self.object.or(self.old_object).ok_or_else(|| Refusal::Forbidden("the review has no object".into()))?,
        )?;
        // A Namespace's request is in that namespace, but the object is not.
        let namespace = if self.kind == well_known::NAMESPACE { "" } else { &self.namespace };
        Ok(Request {
            key: ObjectKey::new(self.kind.clone(), namespace, text(&object["metadata"]["name"])),
            object,
            old: self.old_object.map(read).transpose()?,
            user: self.user_info.clone(),
            field_manager: text(&self.options["fieldManager"]).into(),
            dry_run: self.dry_run.unwrap_or_default(),
        })
    }

    /// The AdmissionReview that carries `answer`.
    pub fn respond(&self, answer: Answer) -> Value {
        let mut response = answer.map_or_else(refusal, admission);
        response["uid"] = self.uid.as_str().into();
        json!({"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": response})
    }
}

fn admission(Admitted { patch, warnings, bypass, .. }: Admitted) -> Value {
    let mut response = json!({"allowed": true});
    if let Some(patch) = patch {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = json!(ByteString(json!(patch).to_string().into_bytes()));
    }
    if !warnings.is_empty() {
        response["warnings"] = warnings.iter().map(|warning| plain(warning, 480)).collect();
    }
    if let Some(reason) = bypass {
        response["auditAnnotations"] = json!({"bypass": reason});
    }
    response
}

fn refusal(refusal: Refusal) -> Value {
    let (code, reason, message, details) = match refusal {
        Refusal::Forbidden(message) => (403, "Forbidden", message, Value::Null),
        Refusal::Retry(message) => (429, "TooManyRequests", message, json!({"retryAfterSeconds": 1})),
        Refusal::Denied(message) => (429, "TooManyRequests", message, Value::Null),
    };
    let status =
        json!({"status": "Failure", "code": code, "reason": reason, "message": defused(&message), "details": details});
    json!({"allowed": false, "status": status})
}
