use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
fn an_operator_must_be_installed() {
    let cases = [
        ("Subscription", "", Waiting),
        ("Subscription", "status: {state: AtLatestKnown, installedCSV: a, currentCSV: a}", Ready),
        ("Subscription", "status: {state: UpgradePending, installedCSV: a, currentCSV: b}", Waiting),
        (
            "Subscription",
            "status: {installedCSV: a, currentCSV: b, conditions: <InstallPlanPending=True/RequiresApproval>}",
            Ready,
        ),
        ("Subscription", "status: {currentCSV: b, conditions: <InstallPlanPending=True/RequiresApproval>}", Waiting),
        ("Subscription", "status: {conditions: <ResolutionFailed=True>}", Failed),
        ("ClusterServiceVersion", "status: {phase: Succeeded}", Ready),
        ("ClusterServiceVersion", "status: {phase: Replacing}", Waiting),
        ("InstallPlan", "status: {phase: Complete}", Ready),
        ("InstallPlan", "status: {phase: Failed}", Failed),
        ("CatalogSource", "status: {connectionState: {lastObservedState: READY}}", Ready),
        ("CatalogSource", "status: {connectionState: {lastObservedState: CONNECTING}}", Waiting),
        ("OperatorGroup", "status: {lastUpdated: now}", Ready),
        ("OperatorGroup", "status: {lastUpdated: now, conditions: <MultipleOperatorGroup=True>}", Waiting),
    ];
    check("operators.coreos.com/v1alpha1", &cases);
}

#[test]
fn in_olm_1_the_reason_of_progressing_decides() {
    let cases = [
        ("ClusterExtension", "status: {conditions: <Installed=True Progressing=True/Succeeded>}", Ready),
        ("ClusterExtension", "status: {conditions: <Installed=True Progressing=True/Retrying>}", Waiting),
        ("ClusterCatalog", "status: {conditions: <Serving=True Progressing=False/Blocked>}", Failed),
    ];
    check("olm.operatorframework.io/v1", &cases);
}
