//! Bringing the assessments of a trace that is already on the server into line with a row.

use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::json;

use super::outgoing::Outgoing;
use super::run::Target;
use crate::assessment::Assessment;
use crate::client::{ApiRequest, segment};
use crate::error::{MISSING, Result, unless};
use crate::traces::TraceInfo;

impl Outgoing {
    pub(super) fn owns(&self, assessment: &Assessment) -> bool {
        assessment.own_id().starts_with(&self.id_prefix)
    }
}

/// Adds the row's missing assessments to `trace`, and then deletes its outdated ones and those that they replace.
pub(super) fn reassess(target: &Target, row: &Outgoing, trace: &TraceInfo) -> Result<()> {
    let client = &target.client;
    let path = format!("3.0/traces/{}/assessments", segment(&trace.trace_id));
    let (to_add, to_delete) = changes(row, &trace.assessments);
    for missing in &to_add {
        target.reopen()?;
        let mut body = json!({ "assessment": missing });
        body["assessment"]["trace_id"] = json!(trace.trace_id);
        let find = || {
            let now = client.trace_infos(&[&trace.trace_id])?;
            Ok(now.values().any(|now| missing.is_among(&now.assessments)).then_some(IgnoredAny))
        };
        client.create(&ApiRequest::post(&path, &body), find)?;
    }
    for assessment in &to_delete {
        target.reopen()?;
        let path = format!("{path}/{}", segment(&assessment.assessment_id));
        unless(MISSING, client.send(&ApiRequest::new(Method::DELETE, &path)))?;
    }
    Ok(())
}

/// What to add and what to delete. Another run's assessment is deleted only once one that stays has kept it.
fn changes(row: &Outgoing, present: &[Assessment]) -> (Vec<Assessment>, Vec<Assessment>) {
    let wanted = &row.info.assessments;
    let (mut to_delete, mut staying): (Vec<_>, Vec<_>) =
        present.iter().cloned().partition(|other| row.owns(other) && !other.is_among(wanted));
    let kept: Vec<Assessment> = staying.iter().flat_map(Assessment::earlier).collect();
    // An upload that was stopped between its two steps leaves these.
    to_delete.extend(staying.extract_if(.., |other| other.is_among(&kept)));

    let is_there = |one: &Assessment| one.is_among(&staying) || one.is_among(&kept);
    let is_already_expected = |ours: &Assessment| {
        let is_same = |other: &Assessment| other.expectation.is_some() && other.assessment_name == ours.assessment_name;
        ours.expectation.is_some() && staying.iter().any(|other| is_same(other) && !row.owns(other))
    };
    let mut to_add: Vec<Assessment> =
        wanted.iter().filter(|ours| !is_there(ours) && !is_already_expected(ours)).cloned().collect();
    let mut homeless: Vec<Assessment> =
        to_delete.iter().flat_map(Assessment::earlier).filter(|earlier| !is_there(earlier)).collect();
    for ours in &mut to_add {
        homeless.retain(|earlier| !(earlier.is_replaced_by(ours) && ours.keep(earlier)));
        to_delete.extend(staying.extract_if(.., |other| other.is_replaced_by(ours) && ours.keep(other)));
    }
    to_add.extend(homeless);
    (to_add, to_delete)
}
