export * from "docx/charts";
