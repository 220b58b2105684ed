/** What has reached any agent as the person's word. */
export const asked = (app) =>
  app
    .sql("SELECT content ->> 'content' AS text FROM messages WHERE position = 'right' ORDER BY seq")
    .map(({ text }) => text);
