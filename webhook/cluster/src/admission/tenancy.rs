//! Whose rights a request's entries need, and what its requester may be told.

use std::sync::Arc;

use depgate_core::BadInput;
use depgate_core::evaluate::{Evaluation, Subject};
use depgate_core::object::{ObjectKey, has_entries};
use depgate_core::protection;
use depgate_core::record::Record;
use depgate_core::request::{Request, User};
use depgate_core::tenancy::{self, Denial, Sight};
use depgate_core::world::World;

use super::review::{Review, Written};
use super::{Admission, Refusal};
use crate::cache::{Confirm, View};

impl Admission {
    /// The request's user or, for what is made from a template, whoever its owner has on record.
    pub(super) async fn requester(&self, request: &Request, record: &Record) -> Result<Option<Arc<User>>, Refusal> {
        if !request.is_from_template() {
            return Ok(Some(Arc::new(request.user.clone())));
        }
        let Some(owner) = record.owner.as_ref().filter(|_| has_entries(&request.object)) else { return Ok(None) };
        let key = owner.key(&record.key.namespace);
        let find = |view: &View<'_>| view.get(&key).ok().flatten().filter(|found| found.uid == owner.uid);
        let confirm =
            |found: &Option<Arc<Record>>| if found.is_none() { Confirm::Everything } else { Confirm::Nothing };
        match self.cache.view().settle(find, confirm).await {
            Some(found) => Ok(found.dependent.as_ref().and_then(|dependent| dependent.requester.clone())),
            // Its controller tries again.
            None => Err(Refusal::Denied(format!("cannot tell whose entries these are: {key} cannot be read"))),
        }
    }

    pub(super) async fn check_tenancy(&self, subject: &Subject, written: &[Written]) -> Result<(), Refusal> {
        let check = |view: &View<'_>| {
            let denial = |Written { reference, bound, protects }: &Written| {
                let may_protect = || if *protects { protection::check(view, subject, bound) } else { Ok(()) };
                let denial = tenancy::check(view, subject, bound).and_then(|()| may_protect()).err()?;
                Some((reference.to_string(), denial))
            };
            // All are asked, so that their access reviews run together.
            written.iter().filter_map(denial).collect::<Vec<_>>().into_iter().next()
        };
        let confirm =
            |denial: &Option<(String, Denial)>| if denial.is_some() { Confirm::Everything } else { Confirm::Nothing };
        match self.cache.view().settle(check, confirm).await {
            None => Ok(()),
            Some((entry, Denial::Forbidden(reason))) => Err(BadInput::in_entry(&entry, reason).into()),
            Some((entry, Denial::Blind(blind))) => Err(Refusal::Retry(BadInput::in_entry(&entry, blind).0)),
        }
    }

    /// Which of `keys` the client may hear of. A controller repeats what it hears in an Event, so it hears no more.
    pub(super) async fn sight(&self, review: &Review<'_>, keys: Vec<&ObjectKey>) -> Sight {
        if keys.is_empty() {
            return Sight::default();
        }
        let nobody = User::default();
        let user = if review.request.is_from_template() { &nobody } else { &review.request.user };
        let sight =
            |view: &View<'_>| Sight::of_requester(view, user, &review.record.key.namespace, keys.iter().copied());
        self.cache.view().settle(sight, |_| Confirm::Nothing).await
    }

    /// The words for an Event.
    pub(super) fn public_message(&self, review: &Review<'_>, evaluation: &Evaluation) -> String {
        let sight = Sight::of_namespace(&self.cache.view(), &review.record.key.namespace, evaluation);
        evaluation.message(&|key| sight.sees(key))
    }
}
