//! Runs a Repository's drills: a dry run that sizes the volume, and then the drill itself.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::SignedDuration;
use pgthaw_api::{
    Cause, Claim, Drill, DrillResult, DrillRun, JobSettings, RepositoryStatus, RestorePlan,
};

use super::{Facts, timetable};
use crate::job::{self, DEFAULT_USER, JobBuilder, Jobs, Outcome};
use crate::{Decision, State, owner, restore};

const CONDITION: &str = "Drilled";
const PLAN_TASK: &str = "drillplan";
const TASK: &str = "drill";
const PATIENCE: SignedDuration = SignedDuration::from_hours(24);
const VOLUME: &str = "/pgthaw/drill";
/// `pgthaw drill` creates the first file, and waits for the server or the last file. A container
/// that was killed does not try again.
const SERVER: &str = "\
until [ -e /pgthaw/drill/data/pgthaw.start ]; do sleep 0.1; done
cd /pgthaw/drill/data
if [ -e pgthaw.log ]; then echo 'it was killed, perhaps for lack of memory' >>pgthaw.log
else postgres -D . >pgthaw.log 2>&1; fi
: >pgthaw.exited
while sleep 3600; do :; done";

pub(super) fn amend(decision: &mut Decision<RepositoryStatus>, facts: &Facts) {
    let Decision {
        status, actions, ..
    } = decision;
    let jobs = facts.seen.jobs.doing(&[PLAN_TASK, TASK]);
    let drill = facts.repository.spec.drill.as_deref();
    let timetable = drill.map(|it| &it.timetable);
    let due = timetable::take_due(
        timetable,
        &mut status.next_drill,
        status.drill.is_some(),
        facts.now,
        actions,
    );
    if drill.is_none() {
        (status.drill, status.last_drill) = (None, None);
    }
    let mut trouble = None;
    if let (Some(drill), Some(current)) = (drill, &mut status.drill) {
        let outcome = advance(current, drill, &jobs, facts);
        let (state, next) = job::conclude(outcome, &jobs, &mut current.run, facts.now);
        // It takes turns with the Repository's other Jobs.
        actions.start = actions.start.take().or(next.start);
        actions.delete.extend(next.delete);
        next.again
            .into_iter()
            .for_each(|pause| actions.again_within(pause));
        if current.run.finished_at.is_some() {
            current.failure = state.is_trouble().then(|| state.cause().clone());
            status.last_drill = status.drill.take();
        }
        trouble = Some(state).filter(State::is_trouble);
    } else {
        actions.delete.extend(jobs.other_than(None));
        // It is stored before it starts, and storing it wakes us again.
        status.drill = due.map(|_| {
            Box::new(DrillRun {
                started_at: Time(facts.now),
                run: Default::default(),
                plan: None,
                failure: None,
                result: None,
            })
        });
    }
    let verdict = status.last_drill.as_ref().and_then(|last| {
        let passed = last
            .result
            .as_ref()
            .map(|result| State::Ready(passed(result)));
        passed.or(last.failure.clone().map(State::Stalled))
    });
    actions.conditions.push((CONDITION, trouble.or(verdict)));
}

fn passed(result: &DrillResult) -> Cause {
    let message = format!(
        "backup {} recovered in {:.1} s, and its {} tables and indexes are sound",
        result.backup, result.seconds_to_recover, result.relations
    );
    Cause::new("DrillPassed", message)
}

fn advance(current: &mut DrillRun, drill: &Drill, jobs: &Jobs, facts: &Facts) -> Outcome<Cause> {
    if facts.now.duration_since(current.started_at.0) > PATIENCE {
        return Outcome::Failed(Cause::new(
            "DrillTimedOut",
            "the drill was stopped after 24 hours",
        ));
    }
    let name = |task| owner::name(facts.repository, task, current.started_at.0.as_second());
    let (planning, drilling) = (name(PLAN_TASK), name(TASK));
    let running = Cause::new("Drilling", "a drill is under way");
    let Some(plan) = &current.plan else {
        let mut job = command("restore", drill, facts);
        job.flag("dry-run", true);
        job.flag("no-replay", true);
        let wanted = Ok(job.build(&planning, facts.repository, facts.image));
        return match job::follow(
            jobs,
            &planning,
            wanted,
            running.clone(),
            &mut current.run,
            facts.now,
        ) {
            Outcome::Done(plan) => {
                current.plan = Some(plan);
                current.run.first_failure = None;
                Outcome::waiting(State::Working(running))
            }
            other => other.map(|_| running),
        };
    };
    match drill_job(&drilling, plan, drill, facts) {
        Ok(wanted) => job::follow(
            jobs,
            &drilling,
            Ok(wanted),
            running,
            &mut current.run,
            facts.now,
        )
        .map(|result| passed(current.result.insert(result))),
        Err(cause) => Outcome::Failed(cause),
    }
}

/// It has no connection string, and cannot write to a repository on a claim.
fn command(name: &str, drill: &Drill, facts: &Facts) -> JobBuilder {
    let mut job = JobBuilder::reading(name, &facts.repository.spec);
    job.settings(Some(&JobSettings {
        retries: Some(1),
        ..Default::default()
    }));
    job.settings(drill.job.as_deref());
    let user = drill.user.unwrap_or(DEFAULT_USER);
    job.run_as(user, user);
    job
}

fn drill_job(name: &str, plan: &RestorePlan, drill: &Drill, facts: &Facts) -> Result<Job, Cause> {
    let major = plan.postgres_major;
    let image = facts.image.postgres.get(&major).ok_or_else(|| {
        Cause::new(
            "NoDrillImage",
            format!("add an image of PostgreSQL {major} to the chart's drill.images"),
        )
    })?;
    let claim = Claim {
        claim_name: "of the drill".into(),
        size: drill.size.clone(),
        storage_class_name: drill.storage_class_name.clone(),
        access_modes: Vec::new(),
    };
    let mut job = command("drill", drill, facts);
    job.option("backup", &plan.backup);
    job.option("to", &format!("{VOLUME}/data"));
    job.flag("started-elsewhere", true);
    for (option, value) in [
        ("query", &drill.query),
        ("database", &drill.database),
        ("superuser", &drill.superuser),
    ] {
        value.iter().for_each(|value| job.option(option, value));
    }
    job.sidecar(
        image,
        SERVER,
        VOLUME,
        restore::for_all_of(plan, &claim)?.spec.unwrap_or_default(),
    );
    Ok(job.build(name, facts.repository, facts.image))
}
