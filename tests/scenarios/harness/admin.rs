//! Credentials for a world, and calls to its API. Paths are under `/api/v1/`, and a null body is none.

use super::{Reply, World};
use serde_json::{Value, json};

pub const ADMIN_PASSWORD: &str = "correct horse battery staple";

impl World {
    /// `start`, with the administrator `admin`, whose password is `ADMIN_PASSWORD`.
    pub fn with_administrator() -> Self {
        let mut world = Self::start().with_variable("DEPSILO_ADMIN_PASSWORD", ADMIN_PASSWORD);
        world.restart(&[]);
        world
    }

    /// A call with every right. Works in any world, however far its clock is moved.
    #[track_caller]
    pub fn admin(&self, method: &str, path: &str, body: Value) -> Reply {
        self.api(&self.admin_token(), method, path, body)
    }

    /// The JSON of a GET that must succeed.
    #[track_caller]
    pub fn admin_get(&self, path: &str) -> Value {
        self.admin("GET", path, Value::Null).has_status(200).json()
    }

    /// A call with this Bearer token, or with none if it is empty.
    #[track_caller]
    pub fn api(&self, token: &str, method: &str, path: &str, body: Value) -> Reply {
        let call = self.call(method, &format!("/api/v1/{path}"));
        let call = if token.is_empty() { call } else { call.header("Authorization", &format!("Bearer {token}")) };
        if body.is_null() { call.send() } else { call.body(body.to_string()).send() }
    }

    /// The `readwrite` token that `admin` uses.
    #[track_caller]
    pub fn admin_token(&self) -> String {
        std::fs::read_to_string(self.path("admin-token")).unwrap_or_else(|_| {
            let token = self.token("readwrite");
            std::fs::write(self.path("admin-token"), &token).unwrap();
            token
        })
    }

    /// A new `readonly` or `readwrite` token that never expires.
    #[track_caller]
    pub fn token(&self, permissions: &str) -> String {
        let (code, token, errors) =
            self.run(&["token", "create", "test", "--permissions", permissions, "--ttl", "never"]);
        assert_eq!(code, 0, "{errors}");
        token.trim().into()
    }

    /// The token of a new login session.
    #[track_caller]
    pub fn log_in(&self, username: &str, password: &str) -> String {
        let reply = self.api("", "POST", "auth/login", json!({ "username": username, "password": password }));
        reply.has_status(200).json()["token"].as_str().unwrap().into()
    }
}
