use std::pin::pin;
use std::sync::Arc;

use futures_util::poll;
use selector_core::{
    AcceptProposal, Answer, Catalogue, Choice, Chooser, Decider, Needs, Refusal, RefusalKind,
    RegistrationError, Root, SelectionRequest, SpawnSelectionProvider, Verdict, async_trait,
};

use crate::{catalogue, pair, request};

struct Says(&'static str);

#[async_trait]
impl SpawnSelectionProvider for Says {
    async fn select(&self, _: Arc<SelectionRequest>) -> Result<Answer, Refusal> {
        Ok(Answer::by_operator(pair(self.0)))
    }
}

async fn ask(root: &Root) -> Result<String, Refusal> {
    root.gate().ask(request("task")).await.map(|verdict| match verdict {
        Verdict::Approved(approval) => approval.pair().to_string(),
        Verdict::Cancelled => "cancelled".to_owned(),
    })
}

#[tokio::test]
async fn registration_only_moves_forward() {
    let root = Root::new();
    assert_eq!(ask(&root).await.unwrap_err().kind, RefusalKind::NoProvider);
    root.register(Says("lab/small:low")).unwrap();
    assert_eq!(root.register(Says("lab/big:max")), Err(RegistrationError::AlreadyRegistered));
    assert_eq!(ask(&root).await.unwrap(), "lab/small:low");
    root.revoke();
    assert_eq!(root.register(Says("lab/big:max")), Err(RegistrationError::Revoked));
    assert_eq!(ask(&root).await.unwrap_err().kind, RefusalKind::ChooserClosed);
}

#[tokio::test]
async fn two_roots_share_nothing() {
    let (one, two) = (Root::with(Says("lab/small:low")), Root::with(Says("lab/big:max")));
    drop(one);
    assert_eq!(ask(&two).await.unwrap(), "lab/big:max");
}

#[tokio::test]
async fn an_answer_is_never_clamped_or_substituted() {
    let level = ask(&Root::with(Says("lab/small:max"))).await.unwrap_err();
    assert_eq!(level.kind, RefusalKind::InvalidAnswer);
    assert_eq!(level.to_string(), "lab/small has no level `max`; its levels are off, low, high");
    let model = ask(&Root::with(Says("lab/huge:low"))).await.unwrap_err();
    assert_eq!(model.kind, RefusalKind::InvalidAnswer);
    assert!(model.to_string().starts_with("lab/huge is not available"));
}

#[tokio::test]
async fn an_empty_catalogue_is_refused_with_its_reason() {
    let no_images = catalogue().suited_to(Needs { images: true, ..Needs::default() });
    let root = Root::with(Says("lab/small:low"));
    let refusal = root.gate().ask(SelectionRequest::new("task", no_images)).await.unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::EmptyCatalogue);
    assert!(refusal.to_string().contains("does not read images"), "{refusal}");
}

#[tokio::test]
async fn revoking_cancels_what_waits_even_if_it_is_answered_too() {
    let (chooser, mut desk) = Chooser::attached();
    let root = Root::with(chooser);
    let mut open = pin!(ask(&root));
    let mut waiting = pin!(ask(&root));
    assert!(poll!(&mut open).is_pending() && poll!(&mut waiting).is_pending());
    desk.refresh();
    let ticket = desk.requests().next().unwrap().0;
    desk.answer(ticket, Ok(Answer::by_operator(pair("lab/big:max"))));
    root.revoke();
    assert_eq!([open.await.unwrap(), waiting.await.unwrap()], ["cancelled", "cancelled"]);
}

#[tokio::test]
async fn closing_a_child_closes_only_its_subtree() {
    let root = Root::with(Says("lab/small:low"));
    let parent = root.gate();
    let (child, sibling) = (parent.child(), parent.child());
    let grandchild = child.child();
    child.close();
    assert_eq!(grandchild.ask(request("x")).await.unwrap_err().kind, RefusalKind::ChooserClosed);
    for open in [sibling, parent] {
        assert!(matches!(open.ask(request("x")).await, Ok(Verdict::Approved(_))));
    }
}

#[tokio::test]
async fn a_panicking_provider_is_a_refusal() {
    let refusal = ask(&Root::with(Says("no level here"))).await.unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::ChooserClosed);
}

#[tokio::test]
async fn a_stored_choice_is_validated_again() {
    let root = Root::with(AcceptProposal);
    let stored = Choice { pair: pair("lab/big:max"), decided_by: Decider::Flag, rule: None };
    let approval = root.gate().readmit(request("task"), stored.clone()).await.unwrap();
    assert_eq!(approval.choice(), &stored);
    assert!(approval.still_in(&Catalogue::default()).is_err());
}

#[tokio::test]
async fn accepting_proposals_needs_a_proposal() {
    let root = Root::with(AcceptProposal);
    assert_eq!(ask(&root).await.unwrap_err().kind, RefusalKind::InvalidAnswer);
    let mut request = request("task");
    request.proposal = pair("lab/big:high").into();
    let Ok(Verdict::Approved(approval)) = root.gate().ask(request).await else { panic!() };
    assert_eq!(approval.pair(), &pair("lab/big:high"));
}

#[test]
fn a_request_crosses_a_process_whole() {
    let mut sent = request("task");
    sent.proposal = pair("lab/big:high").into();
    let json = serde_json::to_string(&sent).unwrap();
    let received: SelectionRequest = serde_json::from_str(&json).unwrap();
    assert_eq!((&received.run, &received.proposal), (&sent.run, &sent.proposal));
    assert!(received.catalogue.iter().eq(sent.catalogue.iter()));
}
