//! The command line.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use clap_complete::{ArgValueCandidates, ArgValueCompleter};

use crate::cli::driver::Driver;
use crate::cli::terminal::Terminal;
use crate::cli::{complete, templates};
use cutflow_core::cluster::BatchSystem;
use cutflow_core::pipeline::{DEFAULT_FILE, OnDisk, is_pipeline_name};
use cutflow_core::results::publish::default_folder;
use cutflow_core::workspace::{Options, Workspace};

/// A workflow engine for particle-physics selections.
///
/// Data goes to stdout and progress to stderr. The exit code is 0 for success, 1 if a check failed, and 2 if it could
/// not run.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  cutflow init && cutflow run        from simulated hits to a mass peak and a report
  cutflow init --from ntuple.root    a pipeline for your own file"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a pipeline to start from. Nothing is overwritten
    #[command(after_help = format!("Templates:\n{}
Examples:
  cutflow init
  cutflow init justice1996
  cutflow init --from 'data/*.root' --tree Events", templates::list()))]
    Init(Init),
    /// Bring the stages up to date and publish their results
    #[command(after_help = "Example:\n  cutflow run k0s.yaml -S min_flight=1.0")]
    Run(Run),
    /// Say what would run, and why
    #[command(after_help = "Example:\n  cutflow status k0s.yaml -S min_flight=1.0")]
    Status(Status),
    /// Run, then compare the tables with their references
    #[command(after_help = "Example:\n  cutflow check k0s.yaml --junit checks.xml")]
    Check(Check),
    /// Show the tables of a variant beside those of the file as it is
    #[command(
        after_help = "Examples:\n  cutflow diff k0s.yaml -S min_flight=1.0\n  cutflow diff k0s.yaml --rev HEAD~1"
    )]
    Diff(Diff),
    /// Print a stage's output, or a data file's trees, columns and first rows
    #[command(
        override_usage = "cutflow show [OPTIONS] [PIPELINE] STAGE\n       cutflow show [OPTIONS] FILE",
        after_help = "Examples:\n  cutflow show k0s.yaml selected.cutflow\n  cutflow show ntuple.root"
    )]
    Show(Show),
    /// Draw the graph of stages
    #[command(after_help = "Example:\n  cutflow dag k0s.yaml --format svg > graph.svg")]
    Dag(Dag),
    /// List the kinds of stage, or describe one
    #[command(after_help = "Example:\n  cutflow stages fit_v0")]
    Stages(Stages),
    /// Print the JSON Schema of a pipeline file, for editors
    #[command(after_help = "Example:\n  cutflow schema > cutflow.schema.json")]
    Schema,
    /// Print the script that completes commands, stages and parameters in a shell
    #[command(after_help = "Examples, for ~/.bashrc, ~/.zshrc and ~/.config/fish/config.fish:
  source <(cutflow completions bash)
  source <(cutflow completions zsh)
  cutflow completions fish | source")]
    Completions { shell: complete::Shell },
    /// Free the cache. With no limit, only the latest run of each pipeline is kept
    #[command(after_help = "Example:\n  cutflow gc --max-size 10GB")]
    Gc(Gc),
    /// What a cluster's job runs
    #[command(hide = true)]
    Work(Work),
    /// What the Python package gets a result with
    #[command(hide = true)]
    Fetch(Common),
}

/// What every command on a pipeline takes.
#[derive(Args, Clone)]
pub struct Common {
    /// A file that ends in .yaml or .yml (by default pipeline.yaml), then stages such as `peak` or `fit.figure@bin=2`
    #[arg(value_name = "[PIPELINE] STAGE", add = ArgValueCompleter::new(complete::pipelines_and_stages))]
    pub words: Vec<String>,
    /// Set a parameter for this run only
    #[arg(short = 'S', long = "set", value_name = "KEY=VALUE", add = ArgValueCandidates::new(complete::parameters))]
    pub assignments: Vec<String>,
    /// Keep at most N threads busy [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = |text: &str| text.parse::<NonZeroU16>().or(Err("give 1 or more")))]
    pub jobs: Option<NonZeroU16>,
    /// List every stage, with its time and the reason why it runs
    #[arg(short, long)]
    pub verbose: bool,
    /// The cache's folder [default: .cutflow beside the pipeline]
    #[arg(long, value_name = "FOLDER", env = "CUTFLOW_CACHE")]
    pub cache: Option<PathBuf>,
    /// The results' folder [default: results/<pipeline's name> beside the pipeline]
    #[arg(long, value_name = "FOLDER")]
    pub out: Option<PathBuf>,
    /// Write what ran and when to this file, which ui.perfetto.dev opens
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// A shared cache to fetch from: a folder, or s3://BUCKET/PATH
    #[arg(long, value_name = "URL", env = "CUTFLOW_REMOTE", hide_env_values = true, help_heading = "Sharing")]
    pub remote: Option<String>,
    /// Also upload the results to the shared cache
    #[arg(long, help_heading = "Sharing")]
    pub push: bool,
    /// Where heavy stages and commands run
    #[arg(long, value_enum, default_value = "local", env = "CUTFLOW_EXECUTOR", help_heading = "Clusters")]
    pub executor: ExecutorName,
    /// The cluster's settings [default: ~/.config/cutflow/site.yaml]
    #[arg(long, value_name = "FILE", env = "CUTFLOW_SITE", help_heading = "Clusters")]
    pub site: Option<PathBuf>,
    /// The Python package is driving the program
    #[arg(long, hide = true)]
    pub driven: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ExecutorName {
    Local,
    Slurm,
    Htcondor,
}

#[derive(Args)]
pub struct Work {
    pub orders: PathBuf,
    #[arg(short)]
    pub jobs: NonZeroU16,
}

impl Common {
    fn split(&self) -> (&str, &[String]) {
        match self.words.split_first() {
            Some((first, stages)) if is_pipeline_name(first.as_ref()) => (first, stages),
            _ => (DEFAULT_FILE, &self.words),
        }
    }

    pub fn pipeline(&self) -> &Path {
        Path::new(self.split().0)
    }

    pub fn stages(&self) -> &[String] {
        self.split().1
    }

    pub fn options(&self) -> Options {
        let driver = Driver::current();
        let terminal = if self.verbose { &Terminal { is_verbose: true } } else { &Terminal { is_verbose: false } };
        Options {
            program: &crate::PROGRAM,
            frontend: driver.map_or(terminal, |driver| driver),
            given: driver.map_or(&OnDisk, |driver| driver),
            cache: self.cache(),
            out: self.out(),
            remote: self.remote.clone(),
            push: self.push,
            batch_system: match self.executor {
                ExecutorName::Local => None,
                ExecutorName::Slurm => Some(BatchSystem::Slurm),
                ExecutorName::Htcondor => Some(BatchSystem::Htcondor),
            },
            site: self.site.clone(),
            trace: self.trace.clone(),
        }
    }

    pub fn open(&self) -> anyhow::Result<Workspace> {
        let workspace = Workspace::open(&self.options(), self.pipeline(), &self.assignments)?;
        if let Some(driver) = Driver::current() {
            driver.opened(&workspace);
        }
        Ok(workspace)
    }

    pub fn out(&self) -> PathBuf {
        self.out.clone().unwrap_or_else(|| default_folder(self.pipeline()))
    }

    pub fn cache(&self) -> PathBuf {
        cache_folder(self.cache.as_deref(), self.pipeline())
    }
}

pub fn cache_folder(given: Option<&Path>, pipeline: &Path) -> PathBuf {
    given.map_or_else(|| pipeline.with_file_name(".cutflow"), Path::to_owned)
}

#[derive(Args)]
pub struct Init {
    /// One of the templates below
    #[arg(default_value = "combined", add = ArgValueCandidates::new(complete::templates))]
    pub template: String,
    /// Start from your own ROOT, Parquet, Arrow or text files, with their column names
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "template", value_hint = ValueHint::FilePath)]
    pub from: Vec<String>,
    #[command(flatten)]
    pub reading: Reading,
    /// The pipeline file to write
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_FILE)]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub common: Common,
    /// Only say what would run
    #[arg(short = 'n', long)]
    pub dry_run: bool,
    /// After a failure, go on with the stages that do not need the failed one
    #[arg(short, long)]
    pub keep_going: bool,
    /// Run the named stages even if they are cached
    #[arg(short, long)]
    pub force: bool,
    /// Run every stage even if it is cached
    #[arg(short = 'F', long)]
    pub force_all: bool,
    /// Run again whenever the pipeline or an input is saved, and show which numbers moved
    #[arg(long, conflicts_with_all = ["dry_run", "force", "force_all"])]
    pub watch: bool,
    /// Show which numbers moved since the last run
    #[arg(long)]
    pub moved: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    pub common: Common,
    /// Print the outcome as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub common: Common,
    /// Store the current tables as the references
    #[arg(long)]
    pub update: bool,
    /// Print the outcome as Markdown, for a pull-request comment
    #[arg(long, conflicts_with = "json")]
    pub md: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    pub json: bool,
    /// Also write the outcome as JUnit XML, for a test panel
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    pub common: Common,
    /// Set a parameter in both variants, where -S sets it in one
    #[arg(long, value_name = "KEY=VALUE", add = ArgValueCandidates::new(complete::parameters))]
    pub both: Vec<String>,
    /// Compare with the pipeline and its tracked inputs at this git revision
    #[arg(long, value_name = "GIT_REV")]
    pub rev: Option<String>,
    /// Print the differences as Markdown
    #[arg(long, conflicts_with = "json")]
    pub md: bool,
    /// Print the differences as JSON
    #[arg(long)]
    pub json: bool,
    /// Print a web page with both variants' figures and tables side by side
    #[arg(long, conflicts_with_all = ["json", "md"])]
    pub html: bool,
}

#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    pub common: Common,
    /// Save it instead, in the format that the extension says
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// How many rows to print [default: 40 of a stage, 5 of a file]
    #[arg(long, value_name = "N")]
    pub rows: Option<usize>,
    #[command(flatten)]
    pub reading: Reading,
}

/// What a data file may not tell by itself.
#[derive(Args, Default, PartialEq)]
pub struct Reading {
    /// One tree of a ROOT file, as in folder/tree
    #[arg(long, value_name = "NAME")]
    pub tree: Option<String>,
    /// One histogram of a ROOT file, as in folder/list/name
    #[arg(long, value_name = "NAME", conflicts_with_all = ["tree", "names"])]
    pub histogram: Option<String>,
    /// The column names of a text file that has no header
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    pub names: Option<Vec<String>>,
}

#[derive(Args)]
pub struct Dag {
    #[command(flatten)]
    pub common: Common,
    /// How to draw it
    #[arg(long, value_enum, default_value_t = DagFormat::Terminal)]
    pub format: DagFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DagFormat {
    Terminal,
    Dot,
    Mermaid,
    Svg,
}

#[derive(Args)]
pub struct Stages {
    /// What a stage's `uses` says
    #[arg(add = ArgValueCandidates::new(complete::kinds))]
    pub kind: Option<String>,
    /// Print the full reference as Markdown
    #[arg(long)]
    pub md: bool,
}

#[derive(Args)]
pub struct Gc {
    /// The pipeline beside which the cache lies
    #[arg(default_value = DEFAULT_FILE)]
    pub pipeline: PathBuf,
    /// The cache's folder [default: .cutflow beside the pipeline]
    #[arg(long, value_name = "FOLDER", env = "CUTFLOW_CACHE")]
    pub cache: Option<PathBuf>,
    /// Keep the most recently used results that fit this size, such as 10GB
    #[arg(long, value_name = "SIZE")]
    pub max_size: Option<bytesize::ByteSize>,
    /// Keep the latest runs, and whatever was used within this time, such as 30d
    #[arg(long, value_name = "AGE")]
    pub older_than: Option<humantime::Duration>,
    /// Only say how much would be freed
    #[arg(short = 'n', long)]
    pub dry_run: bool,
}
