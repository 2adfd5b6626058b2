//! What Flux's wait and Argo CD's health say of parked objects.

use depgate_e2e::gitops::*;
use depgate_e2e::manifests::*;
use depgate_e2e::*;

use super::{bucket, cron_job, timed_job, wait_refused};

/// An object, with Flux's verdict and Argo CD's.
pub type Verdicts<'a> = (&'a str, &'a str, &'a str);

/// Waits for these verdicts. Success on the way, where it is not the expected one, fails at once.
pub fn assert_health(app: &App<'_>, expected: &[Verdicts<'_>]) {
    let is_success = |verdict: &str| ["Current", "Healthy"].contains(&verdict);
    eventually(&format!("{expected:?}"), || {
        let health = app.health();
        println!("{:?}: {health}", app.engine);
        let matches = expected.iter().filter(|(object, flux, argo)| {
            let (said, expected) =
                (health[object].as_str().unwrap(), if app.engine == Engine::Flux { flux } else { argo });
            assert!(!is_success(said) || is_success(expected), "{object} passes: {health:#}");
            said.contains(expected)
        });
        matches.count() == expected.len()
    });
}

#[test]
fn a_new_workload_does_not_pass_while_it_is_parked() {
    each_engine("health", |ns, mut app| {
        ns.pods_are("job", "succeeded");
        let objects = [deployment("app"), workload("StatefulSet", "set"), job("job")];
        app.commit(&objects.map(|each| each.after("widget/db"))).ok();
        ["app", "set", "job"].into_iter().for_each(|name| ns.assert_no_pods(name));
        let objects = ["Deployment/app", "StatefulSet/set", "Job/job"];
        assert_health(&app, &objects.map(|object| (object, "InProgress", "Progressing")));

        ns.apply(&[widget("db", true)]).ok();
        assert_health(&app, &objects.map(|object| (object, "Current", "Healthy")));
    });
}

#[test]
fn a_parked_update_and_objects_parked_by_their_own_switch_get_the_documented_verdicts() {
    each_engine("switched", |ns, mut app| {
        app.commit(&[deployment("app")]).ok();
        ns.wait_rolled_out("deployment/app");
        let objects = [deployment("app").image("app:2"), timed_job("timed"), cron_job("cron"), bucket("source")];
        app.commit(&objects.map(|each| each.after("widget/db"))).ok();
        assert_eq!(ns.list("deployments,jobs,cronjobs,buckets -l depends-on/parked").len(), 4);
        ns.wait_for_empty_replica_set("app");
        assert_health(
            &app,
            &[
                ("Deployment/app", "InProgress", "Progressing"),
                ("Job/timed", "Current", "Suspended"),
                ("CronJob/cron", "Current", "no check"),
                ("Bucket/source", "InProgress", "no check"),
            ],
        );
    });
}

#[test]
fn hold_keeps_a_sync_open_for_a_job_that_would_pass_while_suspended() {
    each_engine("held-job", |ns, mut app| {
        ns.apply(&[widget("db", false)]).ok();
        std::thread::scope(|scope| {
            let sync = scope.spawn(|| app.commit(&[timed_job("timed").after("widget/db").mode("hold")]));
            wait_refused(ns);
            assert!(!sync.is_finished() && ns.find("job/timed").is_none());
            ns.apply(&[widget("db", true)]).ok();
            sync.join().unwrap().ok();
        });
        assert_health(&app, &[("Job/timed", "InProgress", "Progressing")]);
    });
}
