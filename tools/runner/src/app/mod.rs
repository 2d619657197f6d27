//! The application as configured: the manifest, the runtime config and the environment, resolved and checked against
//! each other. Every mistake in them is reported here, before anything is compiled or served.

pub mod hosts;
mod manifest;
pub mod routes;
pub mod storage;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use cron::Schedule;
use serde::de::DeserializeOwned;

use self::hosts::AllowedHosts;
use self::manifest::{Manifest, Route};
use self::routes::Routes;
use self::storage::Storage;
use self::variables::Variables;

pub struct App {
    pub routes: Routes,
    /// Every component with an HTTP trigger, public or private.
    pub http_components: Vec<Arc<Component>>,
    pub schedules: Vec<(Schedule, Arc<Component>)>,
    pub storage: Storage,
}

/// A component and all that it is granted.
pub struct Component {
    pub id: String,
    pub source: PathBuf,
    pub variables: Vec<(String, String)>,
    pub environment: Vec<(String, String)>,
    pub databases: BTreeSet<String>,
    pub stores: BTreeSet<String>,
    pub hosts: AllowedHosts,
}

impl App {
    pub fn load(manifest: &Path, runtime_config: Option<&Path>, state_dir: &Path) -> Result<Self> {
        let storage = Storage::new(runtime_config.map(read_toml).transpose()?.unwrap_or_default(), state_dir);
        let root = manifest.parent().unwrap_or(Path::new(""));
        Self::resolve(read_toml(manifest)?, root, storage, |name| std::env::var(name).ok())
    }

    fn resolve(
        manifest: Manifest,
        root: &Path,
        storage: Storage,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        ensure!(manifest.spin_manifest_version == 2, "spin_manifest_version must be 2");
        let variables = Variables::resolve(manifest.variables, env)?;

        let mut components = BTreeMap::new();
        for (id, declared) in manifest.component {
            let component = Component::resolve(&id, declared, root, &variables, &storage)
                .with_context(|| format!("component `{id}` is misconfigured"))?;
            components.insert(id, Arc::new(component));
        }
        let find = |id: &str| components.get(id).cloned().with_context(|| format!("no component `{id}` to trigger"));

        let mut routes = Routes::default();
        let mut http_components = BTreeMap::new();
        for trigger in manifest.trigger.http {
            match &trigger.route {
                Route::Public(pattern) => routes.add(pattern, &trigger.component)?,
                Route::Private { private: true } => {}
                Route::Private { private: false } => bail!("a route is a path or `{{ private = true }}`"),
            }
            http_components.insert(trigger.component.clone(), find(&trigger.component)?);
        }

        let mut schedules = Vec::new();
        for trigger in manifest.trigger.cron {
            let (expression, component) = (trigger.cron_expression, find(&trigger.component)?);
            // Spin runs cron in a second process, and refuses the whole app for such a grant.
            ensure!(!component.hosts.names_a_component(), "cron component `{}` cannot chain", component.id);
            let schedule = expression.parse().with_context(|| format!("bad cron expression `{expression}`"))?;
            schedules.push((schedule, component));
        }

        Ok(Self { routes, http_components: http_components.into_values().collect(), schedules, storage })
    }
}

impl Component {
    fn resolve(
        id: &str,
        declared: manifest::Component,
        root: &Path,
        variables: &Variables,
        storage: &Storage,
    ) -> Result<Self> {
        for label in &declared.sqlite_databases {
            ensure!(storage.databases.contains_key(label), "the runtime config defines no database `{label}`");
        }
        for label in &declared.key_value_stores {
            ensure!(storage.stores.contains_key(label), "the runtime config defines no key-value store `{label}`");
        }

        let mut hosts = AllowedHosts::default();
        for template in &declared.allowed_outbound_hosts {
            let grant = variables.expand(template)?;
            // An empty variable leaves an optional destination out.
            let left_out = grant != *template && matches!(grant.as_str(), "" | "http://" | "https://");
            if !left_out {
                hosts.add(&grant).with_context(|| format!("bad allowed outbound host `{template}`"))?;
            }
        }

        let expanded = declared.variables.into_iter().map(|(name, template)| Ok((name, variables.expand(&template)?)));
        Ok(Self {
            id: id.to_owned(),
            source: root.join(declared.source),
            variables: expanded.collect::<Result<_>>()?,
            environment: declared.environment.into_iter().collect(),
            databases: declared.sqlite_databases,
            stores: declared.key_value_stores,
            hosts,
        })
    }
}

fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    toml::from_str(&text).with_context(|| format!("cannot understand {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(manifest: &str) -> Result<App> {
        let storage =
            Storage::new(toml::from_str(include_str!("../../../../runtime-config.toml"))?, Path::new("state"));
        let env = |name: &str| name.ends_with("_KEY").then(|| "secret".to_owned());
        App::resolve(toml::from_str(manifest)?, Path::new("root"), storage, env)
    }

    /// An app with one component, `a`, whose table is continued by `rest`.
    fn with_component(rest: &str) -> Result<App> {
        resolve(&format!(
            "spin_manifest_version = 2\n application.name = 'test'\n variables.empty.default = ''\n\
             [component.a]\n source = 'a.wasm'\n {rest}"
        ))
    }

    #[test]
    fn the_projects_manifest_is_understood() {
        let app = resolve(include_str!("../../../../spin.toml")).unwrap();
        assert_eq!(app.routes.find("/v1/drain").unwrap().component, "drainer");
        assert!(!app.schedules.is_empty());
    }

    #[test]
    fn a_private_component_runs_but_has_no_route() {
        let app = with_component("[[trigger.http]]\n component = 'a'\n route = { private = true }").unwrap();
        assert_eq!(app.http_components[0].source, Path::new("root/a.wasm"));
        assert!(app.routes.find("/").is_none());
    }

    #[test]
    fn an_empty_variable_leaves_a_grant_out() {
        assert!(with_component("allowed_outbound_hosts = ['{{ empty }}', 'https://{{ empty }}']").is_ok());
        assert!(with_component("allowed_outbound_hosts = ['']").is_err());
    }

    #[test]
    fn mistakes_are_named() {
        let chaining_cron = "allowed_outbound_hosts = ['http://a.spin.internal']\n\
                             [[trigger.cron]]\n component = 'a'\n cron_expression = '* * * * * *'";
        for (rest, named) in [
            ("sqlite_databases = ['other']", "no database `other`"),
            ("key_value_stores = ['other']", "no key-value store `other`"),
            ("files = ['static']", "unknown field `files`"),
            ("variables.x = '{{ nope }}'", "`nope`"),
            ("[[trigger.http]]\n component = 'b'\n route = '/'", "no component `b`"),
            ("[[trigger.cron]]\n component = 'a'\n cron_expression = 'often'", "`often`"),
            (chaining_cron, "cannot chain"),
        ] {
            let error = format!("{:#}", with_component(rest).err().expect(rest));
            assert!(error.contains(named), "{error}");
        }
    }
}
