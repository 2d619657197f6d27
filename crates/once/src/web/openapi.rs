//! Builds the OpenAPI document from the routes and the types that they read and write.

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use super::{Access, Route};
use crate::{
    Problem,
    journal::Presenters,
    limits::{KEY_CHARS, PAGE_MAX},
};

const COMMON_ERRORS: &str = "An error that any route can give: 400 `malformed_request`, 401 `unauthorized`, \
    403 `forbidden`, 404 `not_found`, 405 `method_not_allowed`, 408 `body_too_slow`, 413 `body_too_large`, \
    422 `idempotency_key_reused`, 500 `unreadable_row`, and 503 `overloaded`, `storage_busy`, `storage_unavailable`, \
    `setting_missing` or `setting_malformed`";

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

    /// Leaves a route that is no part of the API out of the document.
    pub fn hidden(&mut self) {
        self.json["hidden"] = true.into();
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
            let mut field = field.clone();
            if name == "limit" {
                (field["minimum"], field["maximum"]) = (1.into(), PAGE_MAX.into());
            }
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

    pub fn text_reply(&mut self, content_type: &str, description: &str) -> &mut Self {
        self.json["responses"]["200"] =
            json!({"description": description, "content": {content_type: {"schema": {"type": "string"}}}});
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
        if self.key_required {
            self.problem("400", "`malformed_request`, `idempotency_key_missing`");
        }
        self.problem("default", COMMON_ERRORS);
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

pub fn document<'a>(info: Value, routes: impl Iterator<Item = &'a Route>, presenters: Presenters) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let mut requests = settings.clone().for_deserialize().into_generator();
    let mut replies = settings.for_serialize().into_generator();
    let mut paths = json!({});
    for route in routes {
        let (requests, replies) = (&mut requests, &mut replies);
        let operation = Operation { requests, replies, json: json!({}), parameters: Vec::new(), key_required: false };
        let described = operation.describe(route);
        if described["hidden"] != true {
            paths[route.path][route.method.as_str().to_lowercase()] = described;
        }
    }
    let by_type: Vec<_> = (presenters.iter().copied().flatten())
        .map(|it| json!({"properties": {"type": {"enum": it.types().collect::<Vec<_>>()}, "data": (it.schema)(&mut replies)}}))
        .collect();
    let mut schemas = replies.take_definitions(true);
    schemas["Event"]["oneOf"] = by_type.into();
    schemas.extend(requests.take_definitions(true));
    let bearer = json!({"type": "http", "scheme": "bearer"});
    json!({
        "openapi": "3.1.0",
        "info": info,
        "paths": paths,
        "webhooks": {"event": {"post": delivery()}},
        "components": {"schemas": schemas, "securitySchemes": {"public_key": bearer, "api_key": bearer, "admin_key": bearer, "participant_secret": bearer}},
    })
}

fn delivery() -> Value {
    let header = |name| json!({"name": name, "in": "header", "required": true, "schema": {"type": "string"}});
    json!({
        "operationId": "receive_event",
        "summary": "One event, signed as Standard Webhooks",
        "parameters": (["webhook-id", "webhook-timestamp", "webhook-signature"].map(header)),
        "requestBody": {"required": true, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Event"}}}},
        "responses": {"2XX": {"description": "It has been received. Any other answer, or none, is retried"}},
    })
}
