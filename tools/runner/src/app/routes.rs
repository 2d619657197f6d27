//! Picks the component for a path, as Spin does.
//!
//! A route is exact, or ends in `/...` and also takes everything below. The longest match wins, then the exact one,
//! then the one declared last. Slashes at either end of a path are ignored, and nothing is decoded or normalised.

use anyhow::{Result, ensure};

#[derive(Default)]
pub struct Routes(Vec<Route>);

struct Route {
    pattern: String,
    /// The pattern without its wildcard and outer slashes.
    stem: String,
    wildcard: bool,
    component: String,
}

pub struct Match<'a> {
    pub component: &'a str,
    pub pattern: &'a str,
    /// What the wildcard took, with its leading slash.
    pub path_info: &'a str,
}

impl Routes {
    pub fn add(&mut self, pattern: &str, component: &str) -> Result<()> {
        ensure!(!pattern.contains([':', '*']), "route `{pattern}`: only a trailing `/...` wildcard is implemented");
        let prefix = pattern.strip_suffix("/...");
        self.0.push(Route {
            pattern: pattern.to_owned(),
            stem: prefix.unwrap_or(pattern).trim_matches('/').to_owned(),
            wildcard: prefix.is_some(),
            component: component.to_owned(),
        });
        Ok(())
    }

    pub fn find<'a>(&'a self, path: &'a str) -> Option<Match<'a>> {
        let matches = self.0.iter().filter_map(|route| Some((route, route.path_info(path)?)));
        let (route, path_info) = matches.max_by_key(|(route, _)| (route.stem.len(), !route.wildcard))?;
        Some(Match { component: &route.component, pattern: &route.pattern, path_info })
    }
}

impl Route {
    fn path_info<'a>(&self, path: &'a str) -> Option<&'a str> {
        let rest = if self.stem.is_empty() { path } else { path.trim_start_matches('/').strip_prefix(&self.stem)? };
        if self.wildcard {
            (rest.is_empty() || rest.starts_with('/')).then_some(rest)
        } else {
            rest.trim_matches('/').is_empty().then_some("")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routes(declared: &[(&str, &str)]) -> Routes {
        let mut routes = Routes::default();
        for (pattern, component) in declared {
            routes.add(pattern, component).unwrap();
        }
        routes
    }

    #[test]
    fn the_most_specific_route_wins_in_any_order() {
        let mut declared =
            [("/...", "rest"), ("/", "root"), ("/a/...", "under"), ("/a/b", "exact"), ("/a/b/...", "deep")];
        for _ in 0..2 {
            let routes = routes(&declared);
            for (path, component, path_info) in [
                ("/", "root", ""),
                ("/ab", "rest", "/ab"),
                ("/A", "rest", "/A"),
                ("/a%2Fb", "rest", "/a%2Fb"),
                ("/a", "under", ""),
                ("/a/", "under", "/"),
                ("/a/bc/", "under", "/bc/"),
                ("/a/b", "exact", ""),
                ("//a/b/", "exact", ""),
                ("/a/b/../c", "deep", "/../c"),
            ] {
                let found = routes.find(path).unwrap();
                assert_eq!((found.component, found.path_info), (component, path_info), "{path}");
            }
            declared.reverse();
        }
    }

    #[test]
    fn an_exact_route_takes_nothing_below_it() {
        assert!(routes(&[("/a", "a")]).find("/a/b").is_none());
    }

    #[test]
    fn the_last_duplicate_wins() {
        assert_eq!(routes(&[("/a", "first"), ("/a", "last")]).find("/a").unwrap().component, "last");
    }

    #[test]
    fn named_segments_are_refused() {
        assert!(Routes::default().add("/users/:id", "a").is_err());
    }
}
