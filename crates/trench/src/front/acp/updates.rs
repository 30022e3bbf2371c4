//! The agent's events and questions, in the protocol's terms.

use agent_client_protocol::v1::schema::{
    self, ContentChunk, Cost, CurrentModeUpdate, PermissionOption, PermissionOptionKind, Plan,
    PlanEntry, PlanEntryPriority, PlanEntryStatus, SessionUpdate, ToolCall, ToolCallContent,
    ToolCallLocation, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind, UsageUpdate,
};
use trench_agent::{Agent, Approval, Decision, Diff, Event, Todo, TodoStatus};
use trench_workspace::Project;

use crate::inert::{fenced, inert_line};

const TITLE_CHARS: usize = 200;

pub struct Translator {
    project: Project,
}

impl Translator {
    pub fn new(project: Project) -> Self {
        Translator { project }
    }

    pub fn update(&self, event: Event) -> Option<SessionUpdate> {
        let aside = |text: &str| SessionUpdate::AgentThoughtChunk(chunk(format!("\n{text}\n")));
        let change = |id: String, it| SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id, it));
        Some(match event {
            Event::Text { text } => SessionUpdate::AgentMessageChunk(chunk(text)),
            Event::Reasoning { text } => SessionUpdate::AgentThoughtChunk(chunk(text)),
            Event::Notice { text } => aside(&text),
            Event::Compacting => aside("Summarising the conversation."),
            Event::Retry { reason, .. } => aside(&format!("Trying again: {reason}")),
            Event::Step { context_tokens, window, .. } => {
                SessionUpdate::UsageUpdate(UsageUpdate::new(context_tokens, window))
            }
            Event::ToolStart { id, name, title, arguments } => {
                let path = arguments["path"].as_str().and_then(|it| self.project.resolve(it).ok());
                let call = ToolCall::new(id, inert_line(&format!("{name} {title}"), TITLE_CHARS))
                    .kind(kind(&name))
                    .status(ToolCallStatus::InProgress)
                    .locations(path.into_iter().map(ToolCallLocation::new).collect());
                SessionUpdate::ToolCall(call.raw_input(arguments))
            }
            Event::ToolProgress { id, text } => {
                change(id, ToolCallUpdateFields::new().content(vec![verbatim(&text)]))
            }
            Event::ToolEnd { id, is_error, text, diff, .. } => {
                let status =
                    if is_error { ToolCallStatus::Failed } else { ToolCallStatus::Completed };
                let mut content = self.hunks(diff.as_ref());
                content.push(verbatim(&text));
                change(id, ToolCallUpdateFields::new().status(status).content(content))
            }
            Event::Todo { items } => {
                SessionUpdate::Plan(Plan::new(items.into_iter().map(step).collect()))
            }
            Event::Mode { mode } => {
                SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(mode.name()))
            }
            _ => return None,
        })
    }

    /// What is asked of the person, and their choices.
    pub fn question(
        &self,
        call_id: String,
        approval: &Approval,
    ) -> (ToolCallUpdate, Vec<PermissionOption>) {
        let Approval { question, subject, diff, reason, always, .. } = approval;
        let mut content = self.hunks(diff.as_ref());
        content.extend([subject].into_iter().chain(reason).map(|text| verbatim(text)));
        let title = inert_line(&format!("{question} {subject}"), TITLE_CHARS);
        let fields = ToolCallUpdateFields::new().title(title).content(content);

        let mut options =
            vec![PermissionOption::new("once", "Allow", PermissionOptionKind::AllowOnce)];
        options.extend(always.iter().map(|what| {
            let name = inert_line(&format!("Always allow {what}"), TITLE_CHARS);
            PermissionOption::new("always", name, PermissionOptionKind::AllowAlways)
        }));
        options.push(PermissionOption::new("refuse", "Refuse", PermissionOptionKind::RejectOnce));
        (ToolCallUpdate::new(call_id, fields), options)
    }

    /// Each hunk as an old and a new text. Whole files would hold secrets that a diff has masked.
    fn hunks(&self, diff: Option<&Diff>) -> Vec<ToolCallContent> {
        let Some(Diff { path, unified }) = diff else { return Vec::new() };
        let mut hunks: Vec<[String; 2]> = Vec::new();
        let mut lines = unified.split_inclusive('\n').peekable();
        while let Some(line) = lines.next() {
            let is_unended = lines.next_if(|next| next.starts_with('\\')).is_some();
            let line = if is_unended { line.trim_end_matches('\n') } else { line };
            match (line.split_at_checked(1), hunks.last_mut()) {
                (Some(("@", _)), _) => hunks.push(Default::default()),
                (Some(("-", text)), Some([old, _])) => *old += text,
                (Some(("+", text)), Some([_, new])) => *new += text,
                (Some((" ", text)), Some(both)) => both.iter_mut().for_each(|side| *side += text),
                _ => {}
            }
        }
        let path = self.project.cwd.join(path);
        let content = |[old, new]: [String; 2]| {
            schema::Diff::new(&path, new).old_text(Some(old).filter(|old| !old.is_empty())).into()
        };
        hunks.into_iter().map(content).collect()
    }
}

/// What the id of one of a question's choices means.
pub fn decision(option: &str) -> Decision {
    match option {
        "once" => Decision::Once,
        "always" => Decision::Always,
        _ => Decision::Refuse(String::new()),
    }
}

/// How full the context is, and what the session has cost.
pub fn usage(agent: &Agent) -> SessionUpdate {
    let breakdown = agent.breakdown();
    let cost = agent.bill().cost_usd.map(|usd| Cost::new(usd, "USD"));
    SessionUpdate::UsageUpdate(UsageUpdate::new(breakdown.tokens, breakdown.window).cost(cost))
}

pub fn chunk(text: String) -> ContentChunk {
    ContentChunk::new(text.into())
}

/// Editors render text as Markdown, so output goes inside a fence.
fn verbatim(text: &str) -> ToolCallContent {
    fenced("", text).into()
}

fn kind(tool: &str) -> ToolKind {
    match tool {
        "read_file" => ToolKind::Read,
        "write_file" | "edit_file" => ToolKind::Edit,
        "list_files" | "search_files" | "find_tools" => ToolKind::Search,
        "run_command" | "job" => ToolKind::Execute,
        "todo" | "delegate" => ToolKind::Think,
        "fetch_url" => ToolKind::Fetch,
        _ => ToolKind::Other,
    }
}

fn step(Todo { text, status }: Todo) -> PlanEntry {
    let status = match status {
        TodoStatus::Pending => PlanEntryStatus::Pending,
        TodoStatus::InProgress => PlanEntryStatus::InProgress,
        TodoStatus::Done => PlanEntryStatus::Completed,
    };
    PlanEntry::new(text, PlanEntryPriority::Medium, status)
}
