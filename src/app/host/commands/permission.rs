//! `/permission`: what tools may do without asking, for the rest of the session.

use anyhow::Result;

use crate::error::misuse;
use crate::host::command::Perform;
use crate::host::query::{Read, Reading};
use crate::host::runner::link::Link;
use crate::host::{Host, Mode, Outcome, Parsed};

const USAGE: &str = "use /permission mode ask|auto-edit|yolo, grant TOOL, deny TOOL or clear";

pub enum Permission {
    Mode(Mode),
    NextMode,
    Tool { name: String, is_granted: bool },
    Clear,
}

struct ShowPermissions;

pub fn parse(arguments: &str) -> Result<Parsed> {
    match arguments.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        [] => Parsed::query(ShowPermissions),
        ["clear"] => Parsed::command(Permission::Clear),
        ["mode", name] => Parsed::command(Permission::mode_named(name)?),
        [verb @ ("grant" | "deny"), name] => {
            Parsed::command(Permission::Tool { name: name.to_owned(), is_granted: verb == "grant" })
        }
        _ => Err(misuse(format!("/permission does not take \"{arguments}\""), USAGE)),
    }
}

impl Permission {
    pub fn mode_named(name: &str) -> Result<Self> {
        Mode::named(name).map(Self::Mode).ok_or_else(|| misuse(format!("there is no mode \"{name}\""), USAGE))
    }
}

impl Perform for Permission {
    fn perform(&self, host: &mut Host, _: &mut Link) -> Result<Outcome> {
        let permissions = &host.chat.setup.permissions;
        match self {
            Self::Mode(mode) => permissions.set_mode(*mode),
            Self::NextMode => permissions.cycle_mode(),
            Self::Clear => permissions.clear(),
            Self::Tool { name, is_granted } => {
                let tools = host.chat.setup.toolbox.names();
                let unknown =
                    || misuse(format!("there is no tool \"{name}\""), format!("the tools are {}", tools.join(", ")));
                let tool = tools.iter().find(|tool| tool.eq_ignore_ascii_case(name)).ok_or_else(unknown)?;
                permissions.settle_tool(tool.clone(), *is_granted);
            }
        }
        Ok(Outcome::default().said(permissions.to_string()))
    }
}

impl Read for ShowPermissions {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        Ok(Outcome::default().said(reading.setup.permissions.to_string()))
    }
}
