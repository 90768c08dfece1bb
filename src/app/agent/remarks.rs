//! What the model is told along with a prompt: the things that change, and so would spoil a prompt cache if the system
//! prompt had them. Each is a line, which is said only if it differs from the last one on its topic.

use jiff::ZonedDateTime;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use shuvarie::files::Files;
use shuvarie::{Content, NodeId, SessionView, disk};

use super::Chat;
use super::permissions::Mode;

const MOST_FILES_NAMED: usize = 50;
/// How far back the model is taken to remember a remark.
const RECALL_BYTES: u64 = 1 << 20;

const AFTER_MOVE: &str = "[The user moved to this point of the conversation, and the files did not move along.";
const AFTER_EDITS: &str =
    "[Some of your changes to files have been reverted or rewritten since, as git or a formatter does.";
const IN_STEP: &str = "[The files are now as the conversation above says.]";
const PLANNING: &str = "[Plan mode is on: only reading tools run. Find out what you need, and end with a short, concrete \
                        plan for the user to accept.]";
const NOT_PLANNING: &str = "[Plan mode is off, so you can change files and run commands.]";
const NO_BRANCH: &str = "[Git is on no branch.]";

struct Topic {
    /// What its lines start with.
    leads: &'static [&'static str],
    /// What the model assumes until it is told otherwise.
    assumed: String,
    now: String,
}

/// The day on which `session` began, which its system prompt names.
pub fn first_day(session: Option<&SessionView>) -> Date {
    let began = session.and_then(|session| session.info().ok()).map(|info| info.created_at);
    began.map_or_else(ZonedDateTime::now, |began| began.to_zoned_datetime(TimeZone::system())).date()
}

impl Chat {
    /// For a prompt that will follow `end`.
    pub fn remark_for_prompt(&self, end: Option<NodeId>) -> Option<String> {
        let on_day = |day: Date| format!("[Today is {day}.]");
        let today = on_day(ZonedDateTime::now().date());
        let day = Topic { leads: &["[Today is "], assumed: on_day(first_day(self.view())), now: today };
        let branch = disk::Repository::around(self.setup.workspace.dir())
            .and_then(|git| git.branch())
            .map(|branch| format!("[Git is on the branch {branch:?}.]"));
        let branch =
            Topic { leads: &["[Git is on "], assumed: NO_BRANCH.into(), now: branch.unwrap_or(NO_BRANCH.into()) };
        self.remark(end, [day, branch].into_iter().chain(self.topics_of_any_turn(end)).collect())
    }

    /// For a cut turn that goes on from `end`.
    pub(super) fn remark_for_continuing(&self, end: Option<NodeId>) -> Option<String> {
        self.remark(end, self.topics_of_any_turn(end))
    }

    fn view(&self) -> Option<&SessionView> {
        self.session().map(|session| &**session)
    }

    fn remark(&self, end: Option<NodeId>, topics: Vec<Topic>) -> Option<String> {
        let context =
            self.view().zip(end).and_then(|(session, end)| session.clipped_context(Some(end), RECALL_BYTES, 0).ok());
        let nodes = context.map(|context| context.nodes).unwrap_or_default();
        let said = nodes.iter().rev().filter_map(|node| match &node.content {
            Content::Prompt(prompt) => prompt.remark.as_deref(),
            Content::Note(note) => Some(note.text.as_str()).filter(|text| text.starts_with('[')),
            _ => None,
        });
        let is_news = |topic: &Topic| {
            let last =
                said.clone().flat_map(str::lines).find(|line| topic.leads.iter().any(|lead| line.starts_with(lead)));
            topic.now != last.unwrap_or(&topic.assumed)
        };
        let lines = Vec::from_iter(topics.into_iter().filter(is_news).map(|topic| topic.now));
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    fn topics_of_any_turn(&self, end: Option<NodeId>) -> Vec<Topic> {
        let now = if self.setup.permissions.mode() == Mode::Plan { PLANNING } else { NOT_PLANNING };
        let planning = Topic { leads: &["[Plan mode is "], assumed: NOT_PLANNING.into(), now: now.into() };
        let files = |now| Topic { leads: &[AFTER_MOVE, AFTER_EDITS, IN_STEP], assumed: IN_STEP.into(), now };
        self.on_files(end).map(files).into_iter().chain([planning]).collect()
    }

    fn on_files(&self, end: Option<NodeId>) -> Option<String> {
        let session = self.view().filter(|session| Files::exists(session.store()))?;
        let standing = self.setup.workspace.files(session.store()).ok()?.standing(session, end).ok()?;
        let differing = standing.differing();
        if differing.is_empty() {
            return Some(IN_STEP.to_owned());
        }
        let mut names: Vec<String> = differing.iter().take(MOST_FILES_NAMED).map(|path| format!("{path:?}")).collect();
        names.extend(
            (differing.len() > MOST_FILES_NAMED).then(|| format!("{} more", differing.len() - MOST_FILES_NAMED)),
        );
        let lead = if standing.pending.is_empty() { AFTER_EDITS } else { AFTER_MOVE };
        Some(format!(
            "{lead} These differ from what it says above, so read them before you rely on them: {}]",
            names.join(", ")
        ))
    }
}
