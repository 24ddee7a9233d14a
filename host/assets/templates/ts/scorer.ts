import { scorer } from "scorebox";

export const mentions_reference = scorer({
  description: "True when the answer contains the expected response.",
  needs: ["answer", "expectations.expected_response"],
  score: ({ answer, expectations }) => answer.includes(String(expectations.expected_response)),
});
