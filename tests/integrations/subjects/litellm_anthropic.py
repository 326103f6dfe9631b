from tests.integrations.subjects import litellm_openai


class SUBJECT(litellm_openai.SUBJECT):
    tree = "chat claude-test"
    model, path = "anthropic/claude-test", ""

    def fall_back(self):  # Written out, since the contract finds it by its text.
        return super().fall_back()
