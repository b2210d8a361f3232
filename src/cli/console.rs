//! The terminal at which a person answers prompts.

use std::io::{self, BufRead, BufReader, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};

use crate::model::evidence::Witness;
use crate::platform;

pub(crate) struct Console {
    input: Box<dyn BufRead>,
    output: AutoStream<Box<dyn Write>>,
}

impl Console {
    /// Opens a console that reads standard input. The caller checks that it is a terminal.
    pub(crate) fn from_stdin() -> Self {
        Self::new(Box::new(io::stdin().lock()))
    }

    /// Opens a console that reads the controlling terminal, if there is one.
    pub(crate) fn from_terminal() -> Option<Self> {
        Some(Self::new(Box::new(BufReader::new(platform::open_terminal()?))))
    }

    fn new(input: Box<dyn BufRead>) -> Self {
        // The prompt must be visible even if stderr is redirected.
        let output = match platform::open_terminal().filter(|_| !io::stderr().is_terminal()) {
            Some(terminal) => {
                AutoStream::new(Box::new(terminal) as Box<dyn Write>, ColorChoice::Never)
            }
            None => {
                let color_choice = AutoStream::choice(&io::stderr());
                AutoStream::new(Box::new(io::stderr()) as Box<dyn Write>, color_choice)
            }
        };
        Self { input, output }
    }

    /// Returns the columns and the rows of the terminal, if it reports them.
    pub(crate) fn get_size() -> Option<(usize, usize)> {
        terminal_size::terminal_size().map(|(width, height)| (width.0.into(), height.0.into()))
    }

    /// Writes `text` and a newline. Returns `None` if that fails, so that nothing is confirmed.
    pub(crate) fn write_line(&mut self, text: &str) -> Option<()> {
        self.output.write_all(format!("{text}\n").as_bytes()).ok()
    }

    /// Writes `prompt` and returns the trimmed answer, or `None` at the end of the input.
    pub(crate) fn read_answer(&mut self, prompt: &str) -> Option<String> {
        self.output.write_all(prompt.as_bytes()).and_then(|()| self.output.flush()).ok()?;
        let mut answer = Vec::new();
        if self.input.read_until(b'\n', &mut answer).ok()? == 0 {
            self.write_line("");
            return None;
        }
        Some(String::from_utf8_lossy(&answer).trim().to_owned())
    }

    /// Asks `question`, and returns the witness if the answer is yes or else the answer in lower
    /// case.
    pub(crate) fn ask_question(&mut self, question: &str) -> Result<Witness, String> {
        let answer = self.read_answer(&format!("{question} [y/N] ")).unwrap_or_default();
        match answer.to_lowercase() {
            answer if answer == "y" || answer == "yes" => Ok(Witness("terminal".into())),
            answer => Err(answer),
        }
    }
}
