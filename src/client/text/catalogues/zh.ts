export const files = import.meta.glob<object>("../zh/*.ts", { eager: true });
