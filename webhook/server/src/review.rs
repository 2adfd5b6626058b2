//! The `admission.k8s.io/v1` wire format, read in one pass.
//!
//! kube's own types parse both objects whole and fail as a whole, which leaves no uid to answer with.

use std::collections::BTreeMap;
use std::fmt;

use depgate_core::decide::answer::{Admitted, Answer, Refusal};
use depgate_core::kube::object::{GroupKind, ObjectKey, text, well_known};
use depgate_core::kube::request::{Request, User};
use depgate_core::kube::skim::{MAX_DEPTH, Part};
use depgate_core::text::{defused, plain};
use k8s_openapi::ByteString;
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use smol_str::SmolStr;

const API_VERSION: &str = "admission.k8s.io/v1";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    api_version: SmolStr,
    request: Review,
}

/// One request.
pub struct Review {
    pub uid: String,
    pub kind: GroupKind,
    pub operation: SmolStr,
    pub sub_resource: SmolStr,
    pub content: Content,
}

/// What a decision needs of it.
pub struct Content {
    namespace: SmolStr,
    user: User,
    /// Each is null if the review has none, and None if it is nested too deeply.
    object: Option<Value>,
    old_object: Option<Value>,
    options: Options,
    dry_run: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    field_manager: SmolStr,
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum Field {
    Uid,
    Kind,
    Operation,
    SubResource,
    Namespace,
    UserInfo,
    Object,
    OldObject,
    Options,
    DryRun,
    #[serde(other)]
    Other,
}

impl<'de> Deserialize<'de> for Review {
    fn deserialize<Reader: Deserializer<'de>>(reader: Reader) -> Result<Self, Reader::Error> {
        reader.deserialize_map(ReviewVisitor)
    }
}

struct ReviewVisitor;

impl<'de> Visitor<'de> for ReviewVisitor {
    type Value = Review;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an admission request")
    }

    fn visit_map<Fields: MapAccess<'de>>(self, mut fields: Fields) -> Result<Review, Fields::Error> {
        let (mut uid, mut kind, mut operation) = (None, None::<GroupKind>, None::<SmolStr>);
        let mut sub_resource = SmolStr::default();
        let mut content = Content {
            namespace: SmolStr::default(),
            user: User::default(),
            object: Some(Value::Null),
            old_object: Some(Value::Null),
            options: Options::default(),
            dry_run: false,
        };
        while let Some(field) = fields.next_key()? {
            match field {
                Field::Uid => uid = Some(fields.next_value()?),
                Field::Kind if kind.is_none() => kind = Some(fields.next_value()?),
                Field::Operation if operation.is_none() => operation = Some(fields.next_value()?),
                Field::Kind | Field::Operation => return Err(Error::duplicate_field("kind or operation")),
                Field::SubResource => sub_resource = fields.next_value()?,
                Field::Namespace => content.namespace = fields.next_value()?,
                Field::UserInfo => content.user = fields.next_value()?,
                Field::Object => {
                    // The API server sends both before the object.
                    let created = kind.as_ref().filter(|_| operation.as_deref() == Some("CREATE"));
                    content.object = fields.next_value_seed(created.map_or(Part::Whole, Part::of_create))?;
                }
                Field::OldObject => content.old_object = fields.next_value_seed(Part::Whole)?,
                Field::Options => content.options = fields.next_value::<Option<Options>>()?.unwrap_or_default(),
                Field::DryRun => content.dry_run = fields.next_value::<Option<bool>>()?.unwrap_or_default(),
                Field::Other => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        let ((uid, kind), operation) =
            uid.zip(kind).zip(operation).ok_or_else(|| Error::missing_field("uid, kind or operation"))?;
        Ok(Review { uid, kind, operation, sub_resource, content })
    }
}

impl Review {
    /// The error gives a position and not serde's words, which may quote a Secret.
    pub fn parse(body: &[u8]) -> Result<Self, String> {
        let expected = || format!("the body must be an {API_VERSION} AdmissionReview with a request");
        let mut reader = serde_json::Deserializer::from_str(str::from_utf8(body).map_err(|_| expected())?);
        // Only the objects can nest, and their reader has a limit of its own.
        reader.disable_recursion_limit();
        match Envelope::deserialize(&mut reader).and_then(|envelope| reader.end().map(|()| envelope)) {
            Ok(envelope) if envelope.api_version == API_VERSION => Ok(envelope.request),
            Ok(_) => Err(expected()),
            Err(error) => {
                Err(format!("{}; it goes wrong at line {}, column {}", expected(), error.line(), error.column()))
            }
        }
    }
}

impl Content {
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// For a delete, the request's object is the stored one.
    pub fn into_request(self, kind: GroupKind) -> Result<Request, Refusal> {
        let (object, old) = self.object.zip(self.old_object).ok_or_else(|| {
            Refusal::Forbidden(format!(
                "depgate reads objects nested up to {MAX_DEPTH} levels deep; remove depends-on from this one"
            ))
        })?;
        let object = if object.is_null() { old.clone() } else { object };
        if !object.is_object() || !old.is_object() && !old.is_null() {
            return Err(Refusal::Forbidden("the review has no object".into()));
        }
        // A Namespace's request is in that namespace, but the object is not.
        let namespace = if kind == well_known::NAMESPACE { "" } else { &self.namespace };
        Ok(Request {
            key: ObjectKey::new(kind, namespace, text(&object["metadata"]["name"])),
            object,
            old: Some(old).filter(Value::is_object),
            user: self.user,
            field_manager: self.options.field_manager,
            dry_run: self.dry_run,
        })
    }
}

/// The AdmissionReview that carries an answer.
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
