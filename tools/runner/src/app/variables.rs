//! Application variables and the `{{ name }}` templates that use them.
//!
//! `SPIN_VARIABLE_<NAME>` wins over the default, even when it is empty. Errors name variables, never their values.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::manifest::Variable;

pub struct Variables(BTreeMap<String, String>);

impl Variables {
    pub fn resolve(declared: BTreeMap<String, Variable>, env: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut values = BTreeMap::new();
        let mut missing = Vec::new();
        for (name, variable) in declared {
            ensure!(is_name(&name), "variable `{name}` must be lower-case words joined by single underscores");
            ensure!(variable.required != variable.default.is_some(), "variable `{name}` needs `required` or `default`");
            let env_name = format!("SPIN_VARIABLE_{}", name.to_ascii_uppercase());
            match env(&env_name).or(variable.default) {
                Some(value) => drop(values.insert(name, value)),
                None => missing.push(format!("`{name}` (set {env_name})")),
            }
        }
        ensure!(missing.is_empty(), "no value for required variable {}", missing.join(", "));
        Ok(Self(values))
    }

    /// A value is inserted as it is: braces inside it are not expanded again.
    pub fn expand(&self, template: &str) -> Result<String> {
        let mut expanded = String::new();
        let mut rest = template;
        while let Some((literal, opened)) = rest.split_once("{{") {
            let (name, after) = opened.split_once("}}").with_context(|| format!("unclosed braces in `{template}`"))?;
            let name = name.trim();
            expanded += literal;
            expanded += self.0.get(name).with_context(|| format!("no variable `{name}` is declared"))?;
            rest = after;
        }
        Ok(expanded + rest)
    }
}

fn is_name(name: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
    name.starts_with(|c: char| c.is_ascii_lowercase()) && name.split('_').all(is_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(declared: &str, env: &[(&str, &str)]) -> Result<Variables> {
        let lookup = |name: &str| env.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        Variables::resolve(toml::from_str(declared).unwrap(), lookup)
    }

    #[test]
    fn the_environment_wins_even_when_empty() {
        let env = [("SPIN_VARIABLE_A", "env"), ("SPIN_VARIABLE_B", "")];
        let variables = resolve("a.default = '1'\n b.default = '2'\n c.default = '3'", &env).unwrap();
        assert_eq!(variables.expand("<{{a}}|{{ b }}|{{  c }}>").unwrap(), "<env||3>");
    }

    #[test]
    fn every_missing_variable_is_named() {
        let error = resolve("api_key.required = true\n b.required = true", &[]).err().unwrap().to_string();
        assert!(error.contains("`api_key` (set SPIN_VARIABLE_API_KEY)") && error.contains("`b`"), "{error}");
    }

    #[test]
    fn a_value_is_not_a_template() {
        assert_eq!(resolve("a.default = '{{ a }}'", &[]).unwrap().expand("{{ a }}").unwrap(), "{{ a }}");
    }

    #[test]
    fn bad_templates_and_declarations_are_refused() {
        let variables = resolve("a.default = '1'", &[]).unwrap();
        for template in ["{{ a", "{{ b }}", "{{}}"] {
            assert!(variables.expand(template).is_err(), "{template}");
        }
        for declared in ["a = {}", "a = { required = true, default = '' }", "A.default = ''", "a__b.default = ''"] {
            assert!(resolve(declared, &[("SPIN_VARIABLE_A", "1")]).is_err(), "{declared}");
        }
    }
}
