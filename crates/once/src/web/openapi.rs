//! Builds the OpenAPI document from the routes and the types that they read and write.

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use super::{Access, Route};
use crate::{Problem, limits::KEY_CHARS};

pub struct Operation<'a> {
    requests: &'a mut SchemaGenerator,
    replies: &'a mut SchemaGenerator,
    json: Value,
    parameters: Vec<Value>,
    key_required: bool,
}

impl Operation<'_> {
    pub fn summary(&mut self, id: &str, summary: &str) -> &mut Self {
        self.json["operationId"] = id.into();
        self.json["summary"] = summary.into();
        self
    }

    pub fn body<T: JsonSchema>(&mut self) -> &mut Self {
        let schema = self.requests.subschema_for::<T>();
        self.json["requestBody"] = json!({"required": true, "content": {"application/json": {"schema": schema}}});
        self
    }

    pub fn csv_body(&mut self) -> &mut Self {
        self.json["requestBody"] = json!({"required": true, "content": {"text/csv": {"schema": {"type": "string"}}}});
        self
    }

    pub fn or_xml_body(&mut self) -> &mut Self {
        self.json["requestBody"]["content"]["application/xml"] = json!({"schema": {"type": "string"}});
        self
    }

    pub fn query<T: JsonSchema>(&mut self) -> &mut Self {
        let schema = T::json_schema(self.requests).to_value();
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let required = schema["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
            self.parameters.push(json!({"name": name, "in": "query", "required": required, "schema": field}));
        }
        self
    }

    pub fn prefer(&mut self, description: &str) -> &mut Self {
        self.parameters
            .push(json!({"name": "Prefer", "in": "header", "description": description, "schema": {"type": "string"}}));
        self
    }

    pub fn key_required(&mut self) -> &mut Self {
        self.key_required = true;
        self
    }

    pub fn reply<T: JsonSchema>(&mut self, status: u16, description: &str) -> &mut Self {
        let schema = self.replies.subschema_for::<T>();
        self.json["responses"][status.to_string()] =
            json!({"description": description, "content": {"application/json": {"schema": schema}}});
        self
    }

    pub fn or_csv(&mut self) -> &mut Self {
        self.json["responses"]["200"]["content"]["text/csv"] = json!({"schema": {"type": "string"}});
        self
    }

    pub fn refusals(&mut self, status: u16, codes: &[&str]) -> &mut Self {
        self.problem(&status.to_string(), &format!("`{}`", codes.join("`, `")))
    }

    fn problem(&mut self, status: &str, description: &str) -> &mut Self {
        let schema = self.replies.subschema_for::<Problem>();
        self.json["responses"][status] =
            json!({"description": description, "content": {"application/problem+json": {"schema": schema}}});
        self
    }

    fn describe(mut self, route: &Route) -> Value {
        for name in route.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}')) {
            self.parameters.push(json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
        }
        (route.describe)(&mut self);
        if route.method == http::Method::POST && route.access != Access::Open {
            let schema = json!({"type": "string", "maxLength": KEY_CHARS});
            self.parameters.push(
                json!({"name": "Idempotency-Key", "in": "header", "required": self.key_required, "schema": schema}),
            );
        }
        self.problem("default", "An error that any route can give");
        self.json["parameters"] = self.parameters.into();
        self.json["security"] = match route.access {
            Access::Open => json!([]),
            Access::Participant => json!([{"participant_secret": []}]),
            Access::Device => json!([{"public_key": []}, {"api_key": []}, {"admin_key": []}]),
            Access::App => json!([{"api_key": []}, {"admin_key": []}]),
            Access::Admin => json!([{"admin_key": []}]),
        };
        self.json
    }
}

pub fn document<'a>(info: Value, routes: impl Iterator<Item = &'a Route>) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let mut requests = settings.clone().for_deserialize().into_generator();
    let mut replies = settings.for_serialize().into_generator();
    let mut paths = json!({});
    for route in routes {
        let (requests, replies) = (&mut requests, &mut replies);
        let operation = Operation { requests, replies, json: json!({}), parameters: Vec::new(), key_required: false };
        paths[route.path][route.method.as_str().to_lowercase()] = operation.describe(route);
    }
    let mut schemas = replies.take_definitions(true);
    schemas.extend(requests.take_definitions(true));
    let bearer = json!({"type": "http", "scheme": "bearer"});
    json!({
        "openapi": "3.1.0",
        "info": info,
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"public_key": bearer, "api_key": bearer, "admin_key": bearer, "participant_secret": bearer}},
    })
}
