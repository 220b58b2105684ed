export const files = import.meta.glob<object>("../zh/forms/*.ts", { eager: true });
