//! Getting approval for a call: from the rules, or from the user.

use shuvarie::ToolCall;

use super::Turn;
use crate::agent::permissions::{Access, Mode, Need, Verdict, kept};
use crate::agent::tools::Plan;
use crate::agent::{Answer, Event, Frontend, Question, Role};
use crate::explain::explain;
use crate::sandbox;

const NO_DETOUR: &str = "Do not try it another way; go on without it, or ask.";

pub(super) enum Approval {
    Given,
    /// With what the model is told.
    Refused(String),
    /// The user has changed the mode, so the call has to be planned again.
    InAnotherMode,
}

impl Turn {
    pub(super) fn get_approval(&self, call: &ToolCall, plan: &Plan, frontend: &mut dyn Frontend) -> Approval {
        let (permissions, workspace) = (&self.setup.permissions, &self.setup.workspace);
        let grants = match permissions.judge(&call.name, plan.access, &plan.needs) {
            Verdict::Allow => return Approval::Given,
            Verdict::Deny(rule) => {
                let refusal = format!("The user's rules deny this call ({rule}). {NO_DETOUR}");
                frontend.event(Event::Denied { call: Box::new(call.clone()), subject: plan.subject.clone(), rule });
                return Approval::Refused(refusal);
            }
            Verdict::NotWhilePlanning => {
                return Approval::Refused(
                    "Only reading tools run in plan mode. Go on reading, and end with your plan.".to_owned(),
                );
            }
            Verdict::Ask(_) if !self.setup.can_ask() => {
                return Approval::Refused(
                    "This needs the user's leave, and nobody can be asked here. Go on without it.".to_owned(),
                );
            }
            Verdict::Ask(grants) => grants,
        };
        let is_outside = |need: &Need| matches!(need, Need::Read(target) | Need::Write(target) if target.outside);
        let question = Question {
            turn: frontend.turn(),
            call: call.id.clone(),
            tool: call.name.clone(),
            access: plan.access,
            outside: !plan.access.is_open_ended() && plan.needs.iter().any(is_outside),
            is_secret: plan.needs.iter().any(|need| matches!(need, Need::Read(target) if target.is_secret)),
            subject: plan.subject.clone(),
            diff: plan.diff.clone(),
            remark: plan.remark.clone(),
            grants,
            offers_sandbox: plan.access == Access::Run
                && self.setup.role == Role::Main
                && permissions.mode() < Mode::Sandbox
                && permissions.judge(&call.name, Access::RunSandboxed, &plan.needs) == Verdict::Allow
                && sandbox::support(workspace).is_ok(),
        };
        match frontend.ask(&question) {
            Answer::No(Some(reason)) => {
                return Approval::Refused(format!("The user denied this call, and said: {reason}"));
            }
            Answer::No(None) => return Approval::Refused(format!("The user denied this call. {NO_DETOUR}")),
            Answer::Sandbox => {
                permissions.set_mode(Mode::Sandbox);
                return Approval::InAnotherMode;
            }
            Answer::Project if question.can_be_kept() => {
                if let Err(error) = kept::change(workspace, |kept| kept.extend(question.grants.clone())) {
                    frontend.event(Event::Warning(format!("That holds for this session only: {error:#}.")));
                    permissions.remember(question.grants);
                }
            }
            Answer::Session | Answer::Project => permissions.remember(question.grants),
            Answer::Once => {}
        }
        Approval::Given
    }

    /// Leaves the mode `sandbox` if there can be none, and says so.
    pub(super) fn ensure_sandbox_works(&self, frontend: &mut dyn Frontend) {
        if self.setup.role == Role::Main
            && self.setup.permissions.mode() == Mode::Sandbox
            && let Err(error) = self.setup.sandbox.get(&self.setup.workspace)
        {
            self.setup.permissions.set_mode(Mode::AutoEdit);
            let explained = explain(&error);
            let hint = explained.hint.map(|hint| format!("; {hint}")).unwrap_or_default();
            frontend
                .event(Event::Warning(format!("The mode is auto-edit, so commands ask: {}{hint}.", explained.message)));
        }
    }
}
