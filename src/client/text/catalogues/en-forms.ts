export const files = import.meta.glob<object>("../en/forms/*.ts", { eager: true });
