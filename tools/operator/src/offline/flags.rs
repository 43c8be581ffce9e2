//! The flags of the commands that read manifests.

use std::{path::PathBuf, time::Duration};

use celld_catalog::config::{InvalidValue, Span};
use celld_compat::go_flags::Switch;
use clap::Args;

use super::load::LoadFlags;
use crate::{
    flags::{IdentityFlags, ObjectFormat, OperatorNamespaceFlag, ReportFormat},
    kubeconfig::ClusterFlags,
};

#[derive(Args)]
pub struct InputFlags {
    /// A YAML or JSON file, a folder of them, or - for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true)]
    pub files: Vec<PathBuf>,
    /// The namespace of fleets that name none
    #[arg(short, long, value_name = "NAME", default_value = "default")]
    pub namespace: String,
    /// The operator's configuration, whose plugins are run too
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub cluster: ClusterFlags,
}

#[derive(Args)]
pub struct ValidateFlags {
    #[command(flatten)]
    pub input: InputFlags,
    /// The objects as they are now, to check the edit as well; may be repeated
    #[arg(long, value_name = "PATH")]
    pub old: Vec<PathBuf>,
    /// Also list each value that comes from a default
    #[arg(long)]
    pub defaults: bool,
    #[command(flatten)]
    pub operator: OperatorNamespaceFlag,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: ReportFormat,
}

#[derive(Args)]
pub struct RenderFlags {
    #[command(flatten)]
    pub input: InputFlags,
    /// YAML documents, or one JSON List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    pub output: ObjectFormat,
    #[command(flatten)]
    pub identity: IdentityFlags,
}

#[derive(Args)]
pub struct SimulateFlags {
    #[command(flatten)]
    pub input: InputFlags,
    #[command(flatten)]
    pub load: LoadFlags,
    /// A second configuration to run beside the first
    #[arg(long, value_name = "FILE")]
    pub compare: Option<PathBuf>,
    /// How long a new member takes to be Ready, such as 90s
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = startup)]
    pub startup: Duration,
    /// Apply removals in Automatic mode
    #[arg(long, switch = ())]
    pub automatic_scale_in: bool,
    /// Draw load, replicas and actions into this SVG file
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    #[command(flatten)]
    pub operator: OperatorNamespaceFlag,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: ReportFormat,
}

/// Parses a duration, or a bare number of seconds.
fn startup(text: &str) -> Result<Duration, InvalidValue> {
    if let Ok(seconds) = text.trim_end_matches('s').parse::<u32>() {
        return Ok(Duration::from_secs(seconds.into()));
    }
    text.parse().map(|Span(span)| span)
}
