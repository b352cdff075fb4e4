//! A command's own software: a conda or pip environment that is built in the cache, or a container.
//!
//! The key has the files that ask for it, and a list of what was installed. That list outlives the build. So after `gc`
//! the results are still found, and a new build is held to the same versions.

mod container;
mod installed;
mod recipe;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cutflow_api::prelude::*;
use cutflow_api::{Dependency, Workplace};
use cutflow_cache::Builds;
use parking_lot::Mutex;

use super::process::{self, Launch};
use super::search::Provided;
use installed::Installed;
use recipe::Recipe;
pub use recipe::one_file;

const SETTING: &str = "environment";

/// The software to run in. Give one of the three.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub enum Environment {
    /// An environment.yml, or an explicit list of packages, for micromamba, mamba or conda.
    Conda(String),
    /// A requirements.txt, for a virtual environment of the `python3` on the PATH.
    Pip(String),
    /// An Apptainer image: a .sif file, a folder, or a URL such as `docker://rootproject/root:6.34.00-ubuntu24.04`.
    Container(String),
}

/// An environment as this process knows it. All its stages share that, so their keys and their runs agree.
pub struct Known {
    /// The files that ask for it, which the engine puts in the key.
    pub files: Vec<PathBuf>,
    origin: Origin,
}

enum Origin {
    /// An image that is there already. A folder has a hash, and a file is among the files.
    Image {
        path: PathBuf,
        hash: Option<String>,
    },
    Recipe {
        recipe: Recipe,
        build: Mutex<Build>,
    },
}

#[derive(Default)]
struct Build {
    installed: Option<Arc<Installed>>,
    /// So that the instances of a stage do not each try again.
    failure: Option<String>,
}

impl Environment {
    /// `folder` is the pipeline's.
    pub fn known(&self, folder: &Path) -> Result<Arc<Known>, Mistake> {
        static KNOWN: Mutex<BTreeMap<(PathBuf, Environment), Arc<Known>>> = Mutex::new(BTreeMap::new());
        let question = (folder.to_owned(), self.clone());
        let mut known = KNOWN.lock();
        if let Some(found) = known.get(&question) {
            return Ok(found.clone());
        }
        let (name, found) = match self {
            Self::Conda(file) => ("conda", Recipe::conda(folder, file).map(Known::of_recipe)),
            Self::Pip(file) => ("pip", Recipe::pip(folder, file).map(Known::of_recipe)),
            Self::Container(url) if url.contains("://") => ("container", Ok(Known::of_recipe(Recipe::pull(url)))),
            Self::Container(image) => ("container", container::local(folder, image)),
        };
        let found = found.map_err(|error| Mistake::new(name, format!("{error:#}")).under(SETTING))?;
        Ok(known.entry(question).or_insert(Arc::new(found)).clone())
    }
}

impl Known {
    fn of_recipe(recipe: Recipe) -> Self {
        Self { files: recipe.files.clone(), origin: Origin::Recipe { recipe, build: Mutex::default() } }
    }

    /// What is or was last installed. `None` if it has never been built here, or needs no building.
    fn installed(&self, environments: &Path) -> Option<Arc<Installed>> {
        let Origin::Recipe { recipe, build } = &self.origin else { return None };
        let mut build = build.lock();
        if build.installed.is_none() {
            build.installed = Installed::noted(&Builds::of(environments, recipe.hash)).map(Arc::new);
        }
        build.installed.clone()
    }

    pub fn dependencies(&self, environments: &Path) -> Vec<Dependency> {
        let recipe = match &self.origin {
            Origin::Image { hash, .. } => {
                let image = hash.as_ref().map(|hash| Dependency::new("image", hash));
                return Vec::from_iter([Dependency::new(SETTING, "container")].into_iter().chain(image));
            }
            Origin::Recipe { recipe, .. } => recipe,
        };
        // No result is ever stored under this key, since the engine installs before it runs.
        let Some(installed) = self.installed(environments) else {
            return vec![Dependency::new(SETTING, format!("{}, to be built", recipe.tool()))];
        };
        // As one text, of which a reason shows the stretch that differs.
        let packages = Vec::from_iter(installed.packages.iter().map(|(name, version)| format!("{name} {version}")));
        vec![Dependency::new(SETTING, format!("{} with {}", recipe.tool(), packages.join(", ")))]
    }

    /// The programs that it has, which hide the machine's own.
    pub fn provided(&self, environments: &Path) -> Provided {
        match &self.origin {
            Origin::Recipe { recipe, .. } if !recipe.is_image() => match self.installed(environments) {
                Some(installed) => Provided::Programs(installed.programs.clone()),
                None => Provided::System,
            },
            _ => Provided::System,
        }
    }

    /// Builds it, unless there is a sound build.
    pub fn install(&self, workplace: &Workplace) -> Result<()> {
        let Origin::Recipe { recipe, build } = &self.origin else { return Ok(()) };
        let mut build = build.lock();
        if let Some(failure) = &build.failure {
            bail!("{failure}");
        }
        match sound_build(recipe, workplace).context("its environment could not be built") {
            Ok(installed) => build.installed = Some(Arc::new(installed)),
            Err(error) => {
                build.failure = Some(format!("{error:#}"));
                return Err(error);
            }
        }
        Ok(())
    }

    /// How to start a script in it. It fails unless the build is still the one that entered the key.
    pub fn launch(&self, environments: &Path, variables: &[String]) -> Result<Launch> {
        let in_container = |image: PathBuf| Launch::Container { image, variables: variables.to_vec() };
        let recipe = match &self.origin {
            Origin::Image { path, hash } => {
                container::confirm(path, hash.as_deref())?;
                return Ok(in_container(path.clone()));
            }
            Origin::Recipe { recipe, .. } => recipe,
        };
        let installed = self.installed(environments).filter(|installed| installed.is_intact());
        let installed = installed.context(
            "its environment was changed or removed while cutflow was running. A command must not install into it",
        )?;
        let prefix = installed.prefix.clone();
        Ok(if recipe.is_image() { in_container(prefix) } else { Launch::Environment { prefix } })
    }
}

fn sound_build(recipe: &Recipe, workplace: &Workplace) -> Result<Installed> {
    let builds = Builds::of(&workplace.environments, recipe.hash);
    builds.mark_used()?;
    let current = builds.current();
    let last = Installed::noted(&builds);
    if let Some(current) = &current {
        match last {
            Some(installed) if installed.is_sound_in(current) => return Ok(installed),
            _ => builds.abandon(current),
        }
    }
    let log = workplace.log.with_added_extension(SETTING);
    let workplace = Workplace { log, time_limit: None, ..workplace.clone() };
    let build = |earlier: Option<&Installed>| {
        let folder = builds.begin()?;
        let prefix = folder.path().join(if recipe.is_image() { "image.sif" } else { "software" });
        let script = recipe.script(&prefix, earlier)?;
        process::run(&script, &recipe.folder, &workplace, &Launch::Host)?;
        let note = serde_json::to_vec(&Installed::in_prefix(&prefix)?)?;
        anyhow::Ok(builds.adopt(folder, &note)?)
    };
    // The earlier versions may have been withdrawn. Others then enter the key.
    if last.as_ref().is_none_or(|last| build(Some(last)).is_err()) {
        build(None)?;
    }
    let is_sound = |installed: &Installed| builds.current().is_some_and(|current| installed.is_sound_in(&current));
    Installed::noted(&builds).filter(is_sound).context("its folder in the cache is damaged. Run `cutflow gc`")
}
