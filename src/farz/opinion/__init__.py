"""A language model as a second opinion, over the OpenAI chat protocol."""
