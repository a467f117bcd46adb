//! What the program does with any store. The end-to-end check runs these on Azure's emulator.

use serde_json::{Value, json};

use crate::support::*;

const AGENT: &str = r#"
cat "$METASQUAD_PROMPT_FILE"
echo "The token is $AZURE_STORAGE_SAS_TOKEN"
echo '{"domain": {"name": "a"}, "items": []}' > deliverable.json
answers=$(mktemp)
call() {
    echo "{\"jsonrpc\": \"2.0\", \"id\": $1, \"method\": \"$2\", \"params\": $3}"
    until grep -q "\"id\":$1" "$answers"; do sleep 0.05; done
}
{
    call 1 initialize '{"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}'
    call 2 tools/call '{"name": "squad_decide", "arguments": {"author": "Ada", "summary": "Use a queue", "body": "It evens out the load."}}'
} | metasquad mcp > "$answers"
metasquad learn 'Webhooks arrive twice'
"#;

/// A federation, with the environment that its store needs.
pub struct Operator {
    pub repo: Repo,
    pub variables: Vec<(String, String)>,
}

impl Operator {
    pub fn new(url: &str, variables: Vec<(String, String)>) -> Self {
        let repo = Repo::new();
        repo.configure(json!({"storage": url}));
        Self { repo, variables }
    }

    pub fn spawn(&self, line: &str) -> std::process::Child {
        let mut command = self.repo.command(&[]);
        command.args(shlex::split(line).unwrap()).envs(self.variables.clone());
        command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped()).spawn().unwrap()
    }

    pub fn cli(&self, line: &str) -> Outcome {
        Outcome::of(self.spawn(line))
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.cli(&format!("--json {line}")).ok()).unwrap()
    }

    /// The text of the one file under `folder` whose key has this `ending`.
    #[track_caller]
    pub fn stored(&self, folder: &str, ending: &str) -> String {
        let keys = each(&self.json(&format!("storage list {folder}"))["files"], "key");
        let found: Vec<_> = keys.iter().filter(|key| key.ends_with(ending)).collect();
        assert_eq!(found.len(), 1, "{ending} in {keys:?}");
        self.json(&format!("storage show {}", found[0]))["content"].as_str().unwrap().into()
    }

    pub fn waiting(&self) -> Vec<String> {
        each(&self.cli("--json storage status").json()["waiting"], "key")
    }

    /// One of everything that the store holds. Returns what the commands have said on stderr.
    fn work(&self) -> Vec<String> {
        self.cli("onboard a --archetype deliverable --description 'Retry failed webhooks'").ok();
        write(self.repo.outside("agent.sh"), AGENT);
        let launch = format!("launch a --wait --agent-command 'sh {}'", self.repo.outside("agent.sh").display());
        let skill = "skills add retries --triggers webhooks --content 'Back off with jitter.'";
        let said = |line| {
            let outcome = self.cli(line);
            assert_eq!(outcome.code, Some(0), "{line}: {outcome:?}");
            outcome.stderr
        };
        [skill, "learn 'The gateway is slow'", &launch, "aggregate", "retire a"].map(said).into()
    }

    fn assert_work_is_stored(&self) {
        // A transcript is sent once its run has ended.
        eventually(|| self.cli("storage list transcripts").ok().contains("events.jsonl"));
        assert_has(self.stored("skills/retries", "SKILL.md"), &["Back off with jitter."]);
        assert_has(self.stored("decisions", ".md"), &["Use a queue", "It evens out the load."]);
        assert_has(self.stored("learnings/teams", ".jsonl"), &["Webhooks arrive twice"]);
        assert_has(self.stored("aggregation", "a.json"), &["items"]);
        assert_has(self.stored("aggregation", "manifest.json"), &["collected/a.json"]);
        assert_has(self.stored("transcripts/a", "output.log"), &["The token is"]);
        assert_eq!(self.json("learnings query")["learnings"].as_array().unwrap().len(), 2);
        assert!(self.waiting().is_empty());
    }

    pub fn uses_the_store_for_everything(&self) {
        assert!(self.work().iter().all(|said| !said.contains("Kept on this machine")));
        self.assert_work_is_stored();
        assert!(!self.repo.sh("git status --porcelain -uall").contains("transcripts"));
        for flags in ["", "--raw"] {
            std::fs::remove_dir_all(self.repo.root.join(".git/metasquad/runs")).unwrap();
            assert_has(self.cli(&format!("logs a {flags}")).ok(), &["Back off with jitter.", "The token is"]);
        }

        let ids = each(&self.json("learnings query")["learnings"], "id");
        for _ in 0..2 {
            self.cli(&format!("learnings graduate {} --target-skill retries", ids.join(" "))).ok();
        }
        self.cli("onboard b --archetype coding").ok();
        self.cli("skills sync").ok();
        let copy = read(self.repo.workspace("b").join(".squad/skills/retries/SKILL.md"));
        assert_eq!(["jitter.\n\n#", "arrive twice"].map(|words| copy.matches(words).count()), [1, 1], "{copy}");

        self.cli("skills add patience --supersedes retries --content 'Wait.'").ok();
        self.cli("nap").ok();
        assert_eq!(self.stored("archive/skills/retries", "SKILL.md"), copy);
        assert_eq!(each(&self.json("storage list skills")["files"], "key"), ["skills/patience/SKILL.md"]);
    }

    /// The store is away at first. Returns all that the commands have said of that.
    pub fn keeps_work_until_the_store_is_back(&self, bring_back: impl FnOnce()) -> String {
        let mut said = self.work();
        said.iter().for_each(|warning| assert_has(warning, &["cannot use the store"]));
        eventually(|| self.waiting().iter().any(|key| key.ends_with("events.jsonl")));
        let waiting = self.waiting();
        for line in ["storage status", "storage flush", "skills list", "learnings query", "doctor"] {
            said.push(self.cli(line).fails(&["cannot use the store"]).stderr);
        }
        let diagnosis = self.cli("--json doctor").json();
        assert_eq!(diagnosis["store"]["problem"]["kind"], "unavailable");
        assert_eq!(each(&diagnosis["store"]["waiting"], "key"), waiting);

        bring_back();
        self.assert_work_is_stored();
        said.concat() + &diagnosis.to_string()
    }
}

/// The `operators` share a store and nothing else, as on different machines.
pub fn nothing_learned_at_once_is_lost(operators: &[Operator]) {
    let learn = |(number, operator): (usize, &Operator)| operator.spawn(&format!("learn 'Lesson {number}'"));
    let writers: Vec<_> = operators.iter().cycle().take(16).enumerate().map(learn).collect();
    writers.into_iter().for_each(|writer| drop(Outcome::of(writer).ok()));
    operators.iter().for_each(|operator| drop(operator.cli("storage flush").ok()));
    let log = operators[0].stored("learnings", "log.jsonl");
    assert!((0..16).all(|number| log.contains(&format!("\"Lesson {number}\""))), "{log}");
    assert_eq!(operators[1].json("learnings query")["learnings"].as_array().unwrap().len(), 16);
}
